"""The trained agent that ships with the package, and the file that holds it."""

import dataclasses
import json
from pathlib import Path

import jax
import numpy as np

from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax._common.readers import count
from pseudocount_jax.agents.rollout import ActorState, play, start_actor, with_bonus
from pseudocount_jax.envs.base import Environment
from pseudocount_jax.folder.files import replacing
from pseudocount_jax.runs.evaluation.trained import Trained, assemble
from pseudocount_jax.runs.states import named_arrays
from pseudocount_jax.runs.training.config import configure

NETWORK = Path(__file__).with_name("montezuma.npz")
# Apart from training's streams and `evaluate`'s, so that no episode is both watched and scored.
_STREAM = 2**61


def pretrained(*, watch_frames: int = 100_000) -> Trained:
    """Our best seed of PPO with CTS on Montezuma's Revenge, for `evaluate` or for your own code.

    The network is the trained one. Its density model is too large to ship, so a new one learns
    from watching it play. The pseudo-counts therefore count those frames, and not training's.

    Args:
        watch_frames: how many emulator frames the density model watches.
    """
    watch_frames = count(0)("watch_frames", watch_frames)
    with np.load(NETWORK, allow_pickle=False) as file:
        arrays = dict(file)
    about = json.loads(arrays.pop("about").item())
    config = configure(**about["settings"])
    trained = assemble(config, about["seed"], lambda _: (about["frame"], arrays))
    env = config.build_env(config.run.num_envs, [trained.seed], [_STREAM])
    state = _watched(trained, env, watch_frames // (env.num_envs * env.frames_per_step))
    return dataclasses.replace(trained, bonus_state=state, density_state=state.model)


def save_network(path: Path, trained: Trained) -> None:
    """Writes what `pretrained` reads, with every setting, so that no preset can change it."""
    about = {"settings": trained.settings, "seed": trained.seed, "frame": trained.frame}
    arrays = named_arrays({"params": trained.params}) | {"about": json.dumps(about)}
    with replacing(path) as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def _watched(trained: Trained, env: Environment, steps: int) -> PyTree:
    def watch(actor: ActorState, key: jax.Array) -> tuple[ActorState, None]:
        # A step at a time, as one long rollout would hold all its frames.
        stepped = play(env, lambda _, seen: (trained.policy(key, seen), None), actor, key, 1)
        return with_bonus(trained.bonus, *stepped)[0], None

    @jax.jit
    def from_the_start(key: jax.Array) -> PyTree:
        actor = start_actor(env, trained.bonus, key)
        return jax.lax.scan(watch, actor, jax.random.split(key, steps))[0].bonus

    return from_the_start(jax.random.key(trained.seed))
