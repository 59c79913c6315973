"""What a checkpoint of an older format lacks."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pseudocount_jax.envs.names import ATARI, suite_of
from pseudocount_jax.folder.positions import Position
from pseudocount_jax.folder.settings import Stored

_FORMAT_1_FRAME_SKIP = 4
# Those of a run along a route, with their names before format 3.
_RENAMED = {
    "actor.env.start_points": "actor.env.marks",
    "actor.env.goals.segment": "actor.env.goals.leg",
}
_NEW_IN_FORMAT_3 = re.compile(r"\.(beyond\.(counts|totals)|archive\.fullness)$")


def stored_names(like: Mapping[str, Any], version: int) -> dict[str, str]:
    renamed = _RENAMED if version < 3 and _RENAMED.keys() <= like.keys() else {}
    return {name: renamed.get(name, name) for name in like}


def zeroed_arrays(like: Mapping[str, Any], version: int) -> dict[str, np.ndarray]:
    """Format 3 added counts of the values beyond a model's bins, and a search's fullness."""
    names = filter(_NEW_IN_FORMAT_3.search, like if version < 3 else ())
    return {name: np.zeros(like[name].shape, like[name].dtype) for name in names}


def arrays_to_derive(folder: Path, position: Position, version: int) -> dict[str, np.ndarray]:
    """By name, the arrays that are not to be read from the checkpoint."""
    if version > 1:
        return {}
    # Format 1's clock counted reset steps too. The frame tells how many were transitions.
    settings = Stored.read(folder).settings
    skip = _FORMAT_1_FRAME_SKIP if suite_of(settings["env"]) == ATARI else 1
    rollouts, spare = divmod(
        position.frame // skip, settings["rollout_steps"] * settings["num_envs"]
    )
    return {
        "num_steps": np.array(rollouts, np.int32),
        "spare_transitions": np.array(spare, np.int32),
    }
