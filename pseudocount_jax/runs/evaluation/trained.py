"""One seed's policy and bonus, from its checkpoint."""

import dataclasses
import os
import sys
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import jax

from pseudocount_jax._common.messages import say
from pseudocount_jax._common.pytree import PyTree, all_finite
from pseudocount_jax._common.readers import (
    count,
    switch,
)
from pseudocount_jax.bonus import Bonus
from pseudocount_jax.density import DensityModel
from pseudocount_jax.envs.names import names_code
from pseudocount_jax.errors import InputError, RunWarning
from pseudocount_jax.folder.checkpoints import load_newest
from pseudocount_jax.folder.paths import user_path
from pseudocount_jax.folder.positions import failed_positions
from pseudocount_jax.folder.settings import PARTS, Stored, unmonitored
from pseudocount_jax.parts.fingerprint import OF_SOURCE
from pseudocount_jax.runs.own_parts.hosting import own_state
from pseudocount_jax.runs.states import array_shapes, names_within, state_from, state_shapes
from pseudocount_jax.runs.training.config import RunConfig, configure


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Trained:
    """What one seed had learnt at its newest checkpoint.

    Attributes:
        settings: the run's, but for those of any monitor.
        frame: the seed's frames at that checkpoint.
        policy: `(key, observations [N, ...]) -> actions [N]`. PPO and A2C sample theirs, DQN is
            ε-greedy with its final ε, and any other acts as it last did in training. With a
            memory, it is `(key, observations, hidden) -> (actions, hidden)`.
        extras: `(key, observations, hidden or None) -> the extras of a Transition`.
        hidden_size: 0 without a memory. An episode starts with `hidden` zeros [N, hidden_size].
        params: the network's, or all the state of an agent made by `from_functions`.
        bonus: with `bonus_state`, it takes the environment's observations, or its transitions if
            it is a `TransitionBonus`.
        density: the model inside CTS or PixelCNN, or None. With `density_state`, it takes frames
            that are already averaged and cut to its levels.
    """

    settings: dict[str, Any] = dataclasses.field(repr=False)
    seed: int
    frame: int
    policy: Callable[..., Any] = dataclasses.field(repr=False)
    extras: Callable[..., Any] = dataclasses.field(repr=False)
    hidden_size: int
    params: PyTree = dataclasses.field(repr=False)
    bonus: Bonus = dataclasses.field(repr=False)
    bonus_state: PyTree = dataclasses.field(repr=False)
    density: DensityModel | None = dataclasses.field(repr=False)
    density_state: PyTree = dataclasses.field(repr=False)


def load_seed(
    folder: str | os.PathLike[str],
    seed: int | None = None,
    *,
    allow_import: bool = False,
    env: Callable[..., Any] | str | None = None,
    agent: Callable[..., Any] | str | None = None,
    bonus: Callable[..., Any] | str | None = None,
    network: Callable[..., Any] | str | None = None,
) -> Trained:
    """One seed of a run, finished or not.

    Args:
        seed: which of the run's seeds (the first).
        allow_import: import, and so run, each `module:factory` that the folder names.
        env: the run's own factory, so that it need not be imported.
        agent: likewise.
        bonus: likewise.
        network: likewise.
    """
    folder = user_path("The run's folder", folder).absolute()
    factories = {"env": env, "agent": agent, "bonus": bonus, "network": network}
    stored = Stored.read(folder)
    config = configure(**_allowed_settings(stored, factories, switch("allow_import", allow_import)))
    trained_with = {code for versions in stored.code.values() for code in versions[-1:]}
    changed = [name for name, code in config.code.items() if code not in trained_with]
    if changed and all(code.endswith(OF_SOURCE) for code in trained_with):
        warnings.warn(
            f"The code of {' and '.join(changed)} has changed since it trained {folder}. What is"
            " stored came from the earlier code.",
            RunWarning,
            stacklevel=2,
        )
    seed = config.seeds[0] if seed is None else count(0, 2**32)("seed", seed)
    if seed not in config.seeds:
        raise InputError(f"This run has seeds {config.seeds[0]} to {config.seeds[-1]}, not {seed}.")
    if failed := failed_positions(folder).get(seed):
        say(f"{failed.failure} Only a checkpoint from before that can load.", file=sys.stderr)

    def read(like: Mapping[str, Any]) -> tuple[int, Mapping[str, Any]]:
        if not (loaded := load_newest(folder, seed, like)):
            raise InputError(
                f"Seed {seed} has no checkpoint in {folder}. Train it until it has saved."
            )
        return loaded[0].frame, loaded[1]

    return assemble(config, seed, read)


def assemble(
    config: RunConfig,
    seed: int,
    read: Callable[[Mapping[str, Any]], tuple[int, Mapping[str, Any]]],
) -> Trained:
    """`read` takes the shapes that are needed, by name, and gives the frame and those arrays."""
    made = config.build_env(config.run.num_envs, config.seeds[:1], None)
    built, torso = config.build_bonus(made), config.build_network(made)
    learner = config.build_agent(made, built, torso)
    shapes = state_shapes(learner)
    needed = names_within(shapes, learner.learnt_by)  # the optimiser and the replay stay on disk
    like = {name: leaf for name, leaf in array_shapes(shapes).items() if name in needed}
    frame, arrays = read(like)
    params, bonus_state = learner.learnt_by(state_from(shapes, jax.device_put(arrays)))
    if config.parts.bonus.factories:
        bonus_state = own_state(built, config.example(made, torso), made.num_envs, bonus_state)
    if config.parts.agent.word and not all_finite(params):  # a user's state may rightly hold ∞
        raise InputError(
            f"The last update of seed {seed} left its weights NaN or infinite, so it has no policy."
            " Train again with a lower `learning_rate`."
        )
    model = getattr(built, "model", None)
    return Trained(
        settings=config.settings(),
        seed=seed,
        frame=frame,
        policy=jax.tree_util.Partial(jax.jit(learner.policy), params),
        extras=jax.tree_util.Partial(jax.jit(learner.extras), params),
        hidden_size=learner.hidden_size,
        params=params,
        bonus=built,
        bonus_state=bonus_state,
        density=model,
        density_state=bonus_state.model if model else None,
    )


def _allowed_settings(
    folder: Stored, factories: dict[str, Any], allow_import: bool
) -> dict[str, Any]:
    settings = unmonitored(folder.settings)
    settings.pop("cts_backend", None)  # this machine may lack it
    for kind in PARTS:
        stored = settings.get(kind)
        if factories[kind] is not None:
            if not names_code(stored):
                raise InputError(
                    f"The run's {kind} is {stored!r}, which is ours. Leave out {kind}=."
                )
            settings[kind] = factories[kind]
        elif names_code(stored) and not allow_import:
            raise InputError(
                f"The run's {kind} is {stored!r}, and importing that runs its code. If you trust"
                " it, add `allow_import=True`. From Python, you can instead give load_seed the"
                f" factory as {kind}=."
            )
    return settings
