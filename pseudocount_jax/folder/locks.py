"""Who is working in a folder. The system frees a process's locks however it ends."""

from pathlib import Path

import filelock

from pseudocount_jax.errors import InputError
from pseudocount_jax.folder import layout

# Long enough for `is_live` in another process to let go.
_PATIENCE_SECONDS = 0.5


def claim(folder: Path, host: int = 0) -> filelock.AcquireReturnProxy:
    """Holds `folder` until the block ends. Host 0 claims it first, and then its run's others."""
    try:
        if host == 0 and is_live(folder, _PATIENCE_SECONDS):
            raise filelock.Timeout(str(folder))
        return _lock(folder, f"host-{host}").acquire(timeout=_PATIENCE_SECONDS)
    except filelock.Timeout:
        raise InputError(
            f"Another process is running in {folder}. Stop it, wait, or choose another --out."
        ) from None


def is_live(folder: Path, patience: float = 0) -> bool:
    try:
        for path in (folder / layout.LOCKS).glob("host-*"):
            with filelock.FileLock(path, timeout=patience):
                pass
    except filelock.Timeout:
        return True
    return False


def tables_lock(folder: Path) -> filelock.BaseFileLock:
    """Lets hosts append in turn, which a network file system does not ensure."""
    return _lock(folder, "tables")


def _lock(folder: Path, name: str) -> filelock.BaseFileLock:
    (folder / layout.LOCKS).mkdir(parents=True, exist_ok=True)
    return filelock.FileLock(folder / layout.LOCKS / name)
