"""One seed's policy and bonus, from its checkpoint."""

import dataclasses
import os
import sys
from collections.abc import Callable
from typing import Any

import jax

from pseudocount_jax._pytree import PyTree, all_finite
from pseudocount_jax._settings import count
from pseudocount_jax.bonus import Bonus
from pseudocount_jax.density import DensityModel
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder.checkpoints import load_newest
from pseudocount_jax.folder.paths import user_path
from pseudocount_jax.folder.positions import failed_positions
from pseudocount_jax.folder.settings import read_settings
from pseudocount_jax.runs.catalogue import BONUSES
from pseudocount_jax.runs.config import configure
from pseudocount_jax.runs.states import array_shapes, state_from, state_shapes

# Leaves the optimiser and the replay on disk.
_NEEDED = ("params.", "learner.params.", "actor.bonus.")


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Trained:
    """What one seed had learnt at its newest checkpoint.

    Attributes:
        settings: the run's.
        frame: the seed's frames at that checkpoint.
        policy: `(key, observations [N, ...]) -> actions [N]`. PPO and A2C sample theirs, and DQN is
            ε-greedy with its final ε.
        params: the network's, which `policy` holds too.
        bonus: with `bonus_state`, it takes the environment's observations.
        density: the model inside CTS or PixelCNN, or None. With `density_state`, it takes frames
            that are already averaged and cut to its levels.
    """

    settings: dict[str, Any] = dataclasses.field(repr=False)
    seed: int
    frame: int
    policy: Callable[[jax.Array, jax.Array], jax.Array] = dataclasses.field(repr=False)
    params: PyTree = dataclasses.field(repr=False)
    bonus: Bonus = dataclasses.field(repr=False)
    bonus_state: PyTree = dataclasses.field(repr=False)
    density: DensityModel | None = dataclasses.field(repr=False)
    density_state: PyTree = dataclasses.field(repr=False)


def load_seed(folder: str | os.PathLike[str], seed: int | None = None) -> Trained:
    """One seed of a run, finished or not. The default is the run's first."""
    folder = user_path("The run's folder", folder).absolute()
    settings = read_settings(folder)
    settings.pop("cts_backend", None)  # this machine may lack it
    config = configure(**settings)
    seed = config.seeds[0] if seed is None else count(0, 2**32)("seed", seed)
    if seed not in config.seeds:
        raise InputError(f"This run has seeds {config.seeds[0]} to {config.seeds[-1]}, not {seed}.")
    env, agent = config.build(config.seeds[:1])
    shapes = state_shapes(agent)
    like = {name: leaf for name, leaf in array_shapes(shapes).items() if name.startswith(_NEEDED)}
    if failed := failed_positions(folder).get(seed):
        print(f"{failed.failure} Only a checkpoint from before that can load.", file=sys.stderr)
    if not (loaded := load_newest(folder, seed, like)):
        raise InputError(f"Seed {seed} has no checkpoint in {folder}. Train it until it has saved.")
    position, arrays = loaded
    state = state_from(shapes, jax.device_put(arrays))
    if not all_finite(state.params):
        raise InputError(
            f"The last update of seed {seed} left its weights NaN or infinite, so it has no policy."
            " Train again with a lower --learning-rate."
        )
    entry = BONUSES[config.run.bonus]
    return Trained(
        settings=config.settings(),
        seed=seed,
        frame=position.frame,
        policy=jax.tree_util.Partial(jax.jit(agent.policy), state.params),
        params=state.params,
        bonus=entry.build(config.bonus, env),
        bonus_state=state.actor.bonus,
        density=entry.density(config.bonus, env) if entry.density else None,
        density_state=state.actor.bonus.model if entry.density else None,
    )
