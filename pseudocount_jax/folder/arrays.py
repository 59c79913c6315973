"""Named arrays as an orbax checkpoint, which one host writes or reads without the others."""

import contextlib
import json
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
import tensorstore as ts

from pseudocount_jax.folder.paths import plainly_named

_CHUNK_ELEMENTS = 2**22
_CODECS = [
    {"name": "bytes", "configuration": {"endian": "little"}},
    {"name": "zstd", "configuration": {"level": 1}},
    {"name": "crc32c"},
]
_ABOUT = "/zarr.json"
# Format 1 keeps its arrays in this folder of a checkpoint.
_FORMAT_1_STORE = "ocdbt.process_0"

# Our writer leaves orbax nothing to merge, of which it would warn at every save.
logging.getLogger("absl").addFilter(lambda record: "Skipping merge of OCDBT" not in str(record.msg))


class _LocalArrays(ocp.type_handlers.NumpyHandler):
    """Orbax's own writer copies every array first, needs file locks, and writes only on host 0.

    This one adds checksums too. Orbax can read what it writes.
    """

    async def serialize(
        self, values: Sequence[np.ndarray], infos: Sequence[Any], args: Any = None
    ) -> list[Any]:
        store = await _open_store(infos[0].parent_dir)
        spec = {
            "driver": "zarr3",
            "metadata": {"codecs": _CODECS},
            "store_data_equal_to_fill_value": True,
        }
        opening = [
            ts.open(
                spec,
                kvstore=store / f"{info.name}/",
                create=True,
                shape=value.shape,
                dtype=value.dtype,
                chunk_layout=ts.ChunkLayout(chunk_elements=_CHUNK_ELEMENTS),
            )
            for value, info in zip(values, infos, strict=True)
        ]
        writes = [
            (await array).write(value, can_reference_source_data_indefinitely=True)
            for array, value in zip(opening, values, strict=True)
        ]
        # A failed write must not leave others running in a folder that is about to be removed.
        for write in writes:
            write.commit.exception()
        for write in writes:
            await write
        return []


def save_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    host = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=host, active_processes={host})
    handlers = ocp.type_handlers.create_type_handler_registry(
        (np.ndarray, _LocalArrays()), (jax.Array, ocp.type_handlers.ArrayHandler())
    )
    handler = ocp.PyTreeCheckpointHandler(
        use_zarr3=True, multiprocessing_options=alone, type_handler_registry=handlers
    )
    with (
        plainly_named(path) as plain,
        ocp.Checkpointer(handler, multiprocessing_options=alone) as checkpointer,
    ):
        checkpointer.save(plain, args=ocp.args.PyTreeSave(dict(arrays)))


def load_arrays(path: Path, names: Iterable[str], version: int) -> dict[str, np.ndarray]:
    with _reading(path, version) as store:
        opening = {name: ts.open({"driver": "zarr3"}, kvstore=store / f"{name}/") for name in names}
        return {name: array.result().read().result() for name, array in opening.items()}


def shapes_of_arrays(path: Path, version: int) -> dict[str, tuple[int, ...]]:
    with _reading(path, version) as store:
        keys = (key.decode() for key in store.list().result())
        return {
            key.removesuffix(_ABOUT): tuple(json.loads(store[key])["shape"])
            for key in keys
            if key.endswith(_ABOUT)
        }


@contextlib.contextmanager
def _reading(path: Path, version: int) -> Iterator[Any]:
    with plainly_named(path) as plain:
        yield _open_store(plain / _FORMAT_1_STORE if version == 1 else plain).result()


def _open_store(path: Path) -> Any:
    # A checkpoint has one writer, so it needs no locks, which some file systems lack.
    base = {"driver": "file", "path": f"{path}/", "file_io_locking": {"mode": "none"}}
    return ts.KvStore.open({"driver": "ocdbt", "base": base})
