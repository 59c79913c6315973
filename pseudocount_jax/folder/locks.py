"""Who is working in a folder. The system frees a process's locks however it ends."""

import contextlib
import errno
import sys
from collections.abc import Iterator
from pathlib import Path

import filelock

from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import layout
from pseudocount_jax.folder.files import writing_to

# Long enough for `is_live` in another process to let go.
_PATIENCE_SECONDS = 0.5
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP, errno.EINVAL)


def has_locks(folder: Path) -> bool:
    """Many cluster file systems and mounted drives have none."""
    if sys.platform == "win32":
        return True
    import fcntl

    # Not through filelock, which might fall back on a file that a killed run would leave behind.
    with writing_to(folder / layout.LOCKS), open(_path(folder, "probe"), "a+b") as probe:
        try:
            fcntl.flock(probe, fcntl.LOCK_SH)
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            return False
    return True


@contextlib.contextmanager
def claim(folder: Path, host: int = 0) -> Iterator[None]:
    """Holds `folder` until the block ends. Host 0 claims it first, and then its run's others."""
    with contextlib.ExitStack() as held:
        if not has_locks(folder):
            print(
                f"The file system of {folder} has no file locks, so nothing keeps a second process"
                " out. Do not start another there while this one runs.",
                file=sys.stderr,
            )
        else:
            try:
                if host == 0 and is_live(folder, _PATIENCE_SECONDS):
                    raise filelock.Timeout(str(folder))
                lock = filelock.FileLock(_path(folder, f"host-{host}"), timeout=_PATIENCE_SECONDS)
                held.enter_context(lock)
            except filelock.Timeout:
                raise InputError(
                    f"Another process is running in {folder}. Stop it, wait, or choose another"
                    " `out`."
                ) from None
        yield


def is_live(folder: Path, patience: float = 0) -> bool:
    """False where there are no locks to tell by."""
    paths = list((folder / layout.LOCKS).glob("host-*"))
    try:
        for path in paths if paths and has_locks(folder) else []:
            with filelock.FileLock(path, timeout=patience):
                pass
    except filelock.Timeout:
        return True
    return False


def tables_lock(folder: Path) -> filelock.BaseFileLock:
    """Lets hosts append in turn, which a network file system does not ensure."""
    return filelock.FileLock(_path(folder, "tables"))


def _path(folder: Path, name: str) -> Path:
    (folder / layout.LOCKS).mkdir(parents=True, exist_ok=True)
    return folder / layout.LOCKS / name
