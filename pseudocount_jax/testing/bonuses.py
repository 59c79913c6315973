"""The check that our own bonuses pass."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common.checks import check_size
from pseudocount_jax._common.pytree import PyTree, tree_where
from pseudocount_jax.bonus import Bonus, Transition, on_transitions
from pseudocount_jax.bonus.transitions import checked
from pseudocount_jax.bonus.wrapping import check_bonus_type, reads_transitions
from pseudocount_jax.envs.base import Environment, count_keys_of, transitions_to, uniform_actions
from pseudocount_jax.errors import InputError
from pseudocount_jax.testing.promises import (
    require,
    require_close,
    require_same_types,
    stacked,
    taken,
)


def check_bonus(bonus: Bonus, rollout: PyTree, *, rtol: float = 1e-3) -> None:
    """Raises an `AssertionError` that names the first promise of `Bonus` that is broken.

    It holds several states at once, so give it a small bonus.

    Args:
        bonus: the bonus to check, of either kind.
        rollout: [T, N, ...] observations, or a `Transition` of such arrays, with T and N at
            least 2. `random_transitions` makes one.
        rtol: the relative difference allowed between two ways to one number.
    """
    check_bonus_type(bonus)
    if reads_transitions(bonus) or isinstance(rollout, Transition):
        bonus, rollout = on_transitions(bonus), checked(rollout)
    rollout = jax.tree.map(jnp.asarray, rollout)
    shape = jax.tree.leaves(rollout)[0].shape[:2]
    if len(shape) < 2 or min(shape) < 2:
        raise InputError(f"rollout must be [T, N, ...], with both at least 2, not {list(shape)}.")
    time, env = np.indices(shape)
    mask, first = jnp.asarray((time + env) % 3 != 1), jnp.asarray(time == 2 * env)
    start = bonus.init(jax.random.key(0), taken(rollout, 0, 0), num_envs=shape[1])
    update, update_many = jax.jit(bonus.update), jax.jit(bonus.update_many)

    state, results = start, []
    for step in range(shape[0]):
        state, *result = update(state, taken(rollout, step), mask[step], first=first[step])
        require_same_types(state, start)
        results.append(result)
    together = state_after, reward, info = update_many(start, rollout, mask, first=first)
    for name, paid, wanted in [
        ("update_many", reward, shape),
        ("query", jax.jit(bonus.query)(state, taken(rollout, 0)), shape[1:]),
    ]:
        is_sound = paid.shape == wanted and paid.dtype == jnp.float32 and jnp.isfinite(paid).all()
        require(is_sound, f"The reward of {name} must be finite float32 of shape {list(wanted)}")
    rewards, infos = stacked(results)
    in_turn = state, rewards, _with_summaries(infos, info)
    require_close("update_many must equal one update after another", together, in_turn, rtol)
    require((reward[~mask] == 0).all(), "A masked observation must earn nothing")
    nowhere = jnp.zeros(shape, bool)
    untaught = update_many(state_after, rollout, nowhere, first=nowhere)[0]
    require_close(
        "A masked observation must teach nothing, nor step an optimiser", untaught, state_after, 0
    )
    if reads_transitions(bonus):
        others = tree_where(
            mask, rollout, jax.tree.map(lambda leaf: jnp.flip(leaf, (0, 1)), rollout)
        )
        require_close(
            "What a masked transition holds must not matter",
            update_many(start, others, mask, first=first)[:2],
            (state_after, reward),
            rtol,
        )

    seeds = stacked([(start, taken(rollout, slice(None, None, -1)), ~mask), (start, rollout, mask)])
    learn = jax.jit(jax.vmap(lambda *args: bonus.update_many(*args, first=first)))
    require_close(
        "A vmapped seed must equal that seed alone", taken(learn(*seeds), 1), together, rtol
    )

    if any(map(_is_float, jax.tree.leaves(rollout))):
        spoilt = _map_floats(lambda leaf: leaf.at[0, 0].set(jnp.nan), rollout)
        got = update_many(start, spoilt, mask, first=first)[1][1:]
        require(jnp.isfinite(got).all(), "A NaN observation must not spoil later rewards")

    def total(scale: jax.Array) -> jax.Array:
        state, seen = _map_floats(
            lambda leaf: scale.astype(leaf.dtype) * leaf, (state_after, rollout)
        )
        paid = bonus.update_many(state, seen, mask, first=first)[1]
        return paid.sum() + bonus.query(state, taken(seen, 0)).sum()

    require(jax.jit(jax.grad(total))(jnp.float32(1)) == 0, "No gradient may pass through a reward")


def random_transitions(env: Environment, steps: int = 8, *, seed: int = 0) -> Transition:
    """[steps, N, ...] transitions of a player that acts at random, for `check_bonus`.

    >>> import pseudocount_jax as pc
    >>> random_transitions(pc.envs.maze(num_envs=3)).action.shape
    (8, 3)
    """
    if not isinstance(env, Environment):
        raise InputError(
            f"env must be a pc.envs.Environment, such as pc.envs.maze(4), not {env!r}."
        )
    reset_key, action_key = jax.random.split(jax.random.key(seed))
    shape = check_size("steps", steps), env.num_envs

    def play(carry: tuple, action: jax.Array) -> tuple[tuple, Transition]:
        state, observation = carry
        after, outcome = env.step(state, action)
        steps = transitions_to(outcome, observation, action, None, count_keys_of(env, state, after))
        return (after, outcome.observation), steps

    state, timestep = jax.jit(env.reset)(reset_key)
    actions = uniform_actions(action_key, env, shape)
    return jax.lax.scan(play, (state, timestep.observation), actions)[1]


def _with_summaries(infos: PyTree, of_rollout: PyTree) -> PyTree:
    """`infos` of single steps, but for what `update_many` sums up in one number."""
    if len({jax.tree.structure(infos), jax.tree.structure(of_rollout)}) > 1:
        return infos
    return jax.tree.map(lambda each, whole: each if jnp.ndim(whole) else whole, infos, of_rollout)


def _is_float(leaf: Any) -> bool:
    return jnp.issubdtype(jnp.asarray(leaf).dtype, jnp.floating)


def _map_floats(function: Any, tree: PyTree) -> PyTree:
    return jax.tree.map(lambda leaf: function(leaf) if _is_float(leaf) else leaf, tree)
