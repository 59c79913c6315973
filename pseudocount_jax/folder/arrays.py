"""Named arrays as an orbax checkpoint, which one host writes or reads without the others."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
import tensorstore as ts

_CHUNK_ELEMENTS = 2**22
_CODECS = [
    {"name": "bytes", "configuration": {"endian": "little"}},
    {"name": "zstd", "configuration": {"level": 1}},
    {"name": "crc32c"},
]


class _LocalArrays(ocp.type_handlers.NumpyHandler):
    """Orbax's own writer copies every array first, and writes nothing except on host 0.

    This one adds checksums too. Orbax reads what it writes.
    """

    async def serialize(
        self, values: Sequence[np.ndarray], infos: Sequence[Any], args: Any = None
    ) -> list[Any]:
        base = {"driver": "file", "path": f"{infos[0].parent_dir}/ocdbt.process_0/"}
        store = await ts.KvStore.open({"driver": "ocdbt", "base": base})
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
    with _checkpointer() as checkpointer:
        checkpointer.save(path, args=ocp.args.PyTreeSave(dict(arrays)))


def load_arrays(path: Path, names: Iterable[str]) -> dict[str, np.ndarray]:
    wanted = {name: ocp.RestoreArgs(restore_type=np.ndarray) for name in names}
    args = ocp.args.PyTreeRestore(
        dict.fromkeys(wanted, 0), restore_args=wanted, partial_restore=True
    )
    with _checkpointer() as checkpointer:
        return checkpointer.restore(path, args=args)


def _checkpointer() -> Any:
    host = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=host, active_processes={host})
    handlers = ocp.type_handlers.create_type_handler_registry(
        (np.ndarray, _LocalArrays()), (jax.Array, ocp.type_handlers.ArrayHandler())
    )
    handler = ocp.PyTreeCheckpointHandler(
        use_zarr3=True, multiprocessing_options=alone, type_handler_registry=handlers
    )
    return ocp.Checkpointer(handler, multiprocessing_options=alone)
