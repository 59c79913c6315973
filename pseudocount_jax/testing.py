"""The checks that our own density models and bonuses pass, for use on yours."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from pseudocount_jax._common.checks import check_size
from pseudocount_jax._common.pytree import PyTree, tree_where
from pseudocount_jax._common.serialization import is_key
from pseudocount_jax.bonus import Bonus, Transition, on_transitions
from pseudocount_jax.bonus.transitions import checked
from pseudocount_jax.bonus.wrapping import check_bonus_type, reads_transitions
from pseudocount_jax.counts import Recoding
from pseudocount_jax.density import DensityModel
from pseudocount_jax.envs.base import Environment, transitions_to
from pseudocount_jax.errors import InputError

__all__ = ["check_bonus", "check_density_model", "random_transitions"]

_ROUNDING = 8 * float(np.finfo(np.float32).eps)


def check_density_model(
    model: DensityModel, xs: ArrayLike, *, space: ArrayLike | None = None, rtol: float = 1e-3
) -> None:
    """Raises an `AssertionError` that names the first promise of `DensityModel` that is broken.

    It holds several states at once, so give it a small model. Whether learning x makes it more
    probable is no such promise: see `pc.theory.check_learning_positive`.

    >>> import pseudocount_jax as pc
    >>> check_density_model(pc.density.dirichlet([1, 1, 1]), [0, 2, 2, 1], space=[0, 1, 2])

    Args:
        model: the model to check.
        xs: [n, ...], four or more xs to learn in order.
        space: [k, ...], every possible x, to check that their probabilities sum to 1.
        rtol: the relative difference allowed between two ways to one number.
    """
    xs, key = jnp.asarray(xs), jax.random.key(0)
    if not xs.ndim or len(xs) < 4:
        raise InputError(f"xs must hold four or more xs, not shape {list(xs.shape)}.")
    start = model.init(key)
    update, query, update_many = map(jax.jit, (model.update, model.query, model.update_many))
    states, recodings = [start], []
    for x in xs:
        state, recoding = update(states[-1], x)
        _require_same_types(state, start)
        _require_close("query must give the answer of update", query(states[-1], x), recoding, rtol)
        _check_recoding(recoding, query(state, x).log_prob, rtol)
        states.append(state)
        recodings.append(recoding)
    if space is not None:
        query_all = jax.jit(jax.vmap(model.query, (None, 0)))
        for state in states:
            total = jnp.exp(query_all(state, jnp.asarray(space)).log_prob).sum()
            _require(abs(total - 1) <= rtol, f"The probabilities must sum to 1, not {total}")

    everything, some = jnp.ones(len(xs), bool), jnp.arange(len(xs)) % 3 != 1
    in_turn = states[-1], _stacked(recodings)
    together = update_many(start, xs, everything)
    _require_close("update_many must equal one update after another", together, in_turn, rtol)
    state, masked = update_many(start, xs, some)
    kept = start
    for x in xs[some]:
        kept = update(kept, x)[0]
    _require_close("A masked x must teach nothing", state, kept, rtol)
    _require((masked.gain[~some] == 0).all(), "A masked x must have a gain of 0")
    seeds = _stacked([(start, xs[::-1], some), (start, xs, everything)])
    second = jax.tree.map(lambda leaf: leaf[1], jax.jit(jax.vmap(model.update_many))(*seeds))
    _require_close("A vmapped seed must equal that seed alone", second, together, rtol)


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
    start = bonus.init(jax.random.key(0), _at(rollout, 0, 0), num_envs=shape[1])
    update, update_many = jax.jit(bonus.update), jax.jit(bonus.update_many)

    state, results = start, []
    for step in range(shape[0]):
        state, *result = update(state, _at(rollout, step), mask[step], first=first[step])
        _require_same_types(state, start)
        results.append(result)
    together = state_after, reward, info = update_many(start, rollout, mask, first=first)
    for name, paid, wanted in [
        ("update_many", reward, shape),
        ("query", jax.jit(bonus.query)(state, _at(rollout, 0)), shape[1:]),
    ]:
        is_sound = paid.shape == wanted and paid.dtype == jnp.float32 and jnp.isfinite(paid).all()
        _require(is_sound, f"The reward of {name} must be finite float32 of shape {list(wanted)}")
    rewards, infos = _stacked(results)
    in_turn = state, rewards, _with_summaries(infos, info)
    _require_close("update_many must equal one update after another", together, in_turn, rtol)
    _require((reward[~mask] == 0).all(), "A masked observation must earn nothing")
    nowhere = jnp.zeros(shape, bool)
    untaught = update_many(state_after, rollout, nowhere, first=nowhere)[0]
    _require_close(
        "A masked observation must teach nothing, nor step an optimiser", untaught, state_after, 0
    )
    if reads_transitions(bonus):
        others = tree_where(
            mask, rollout, jax.tree.map(lambda leaf: jnp.flip(leaf, (0, 1)), rollout)
        )
        _require_close(
            "What a masked transition holds must not matter",
            update_many(start, others, mask, first=first)[:2],
            (state_after, reward),
            rtol,
        )

    seeds = _stacked([(start, _at(rollout, slice(None, None, -1)), ~mask), (start, rollout, mask)])
    learn = jax.jit(jax.vmap(lambda *args: bonus.update_many(*args, first=first)))
    _require_close(
        "A vmapped seed must equal that seed alone", _at(learn(*seeds), 1), together, rtol
    )

    if any(map(_is_float, jax.tree.leaves(rollout))):
        spoilt = _map_floats(lambda leaf: leaf.at[0, 0].set(jnp.nan), rollout)
        got = update_many(start, spoilt, mask, first=first)[1][1:]
        _require(jnp.isfinite(got).all(), "A NaN observation must not spoil later rewards")

    def total(scale: jax.Array) -> jax.Array:
        state, seen = _map_floats(
            lambda leaf: scale.astype(leaf.dtype) * leaf, (state_after, rollout)
        )
        paid = bonus.update_many(state, seen, mask, first=first)[1]
        return paid.sum() + bonus.query(state, _at(seen, 0)).sum()

    _require(jax.jit(jax.grad(total))(jnp.float32(1)) == 0, "No gradient may pass through a reward")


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
        state, outcome = env.step(state, action)
        return (state, outcome.observation), transitions_to(outcome, observation, action)

    state, timestep = jax.jit(env.reset)(reset_key)
    if env.action_size:
        actions = jax.random.uniform(action_key, (*shape, env.action_size), jnp.float32, -1, 1)
    else:
        actions = jax.random.randint(action_key, shape, 0, env.num_actions)
    return jax.lax.scan(play, (state, timestep.observation), actions)[1]


def _with_summaries(infos: PyTree, of_rollout: PyTree) -> PyTree:
    """`infos` of single steps, but for what `update_many` sums up in one number."""
    if len({jax.tree.structure(infos), jax.tree.structure(of_rollout)}) > 1:
        return infos
    return jax.tree.map(lambda each, whole: each if jnp.ndim(whole) else whole, infos, of_rollout)


def _check_recoding(recoding: Recoding, log_prob_after: jax.Array, rtol: float) -> None:
    before, after, gain = recoding.log_prob, recoding.log_prob_after, recoding.gain
    is_scalar = all(np.shape(part) == () for part in (before, after, gain))
    _require(is_scalar, "A Recoding's fields must be single numbers")
    _require(before <= _ROUNDING, f"log_prob must be that of a mass, at most 0, not {before}")
    _require_close("log_prob_after must be log_prob once x is learnt", after, log_prob_after, rtol)
    slack = _ROUNDING * (1 + abs(before)) + rtol * abs(gain)
    _require(
        gain == after - before or abs(gain - (after - before)) <= slack,
        f"The gain must be log_prob_after − log_prob, {after - before}, not {gain}",
    )


def _require(holds: Any, promise: str) -> None:
    if not holds:
        raise AssertionError(f"{promise}.")


def _require_same_types(state: PyTree, start: PyTree) -> None:
    def types(tree: PyTree) -> tuple:
        leaves, structure = jax.tree.flatten(tree)
        return structure, [jax.typeof(leaf) for leaf in leaves]

    _require(
        types(state) == types(start),
        "The state must keep its shapes and dtypes, weak ones included, or jit traces it again",
    )


def _require_close(promise: str, got: PyTree, wanted: PyTree, rtol: float) -> None:
    """Within `rtol` of each array's largest finite entry."""
    for found, expected in itertools.zip_longest(
        jax.tree.leaves_with_path(got), jax.tree.leaves(wanted)
    ):
        _require(found is not None and expected is not None, f"{promise}, but their parts differ")
        one, other = _numbers(found[1]), _numbers(expected)
        slack = rtol * (np.abs(other[np.isfinite(other)]).max(initial=0) + 1e-3)
        _require(
            one.shape == other.shape and np.allclose(one, other, 0, slack, equal_nan=True),
            f"{promise}, but they differ at {jax.tree_util.keystr(found[0]) or 'the top'}",
        )


def _numbers(leaf: Any) -> np.ndarray:
    return np.asarray(jax.random.key_data(leaf) if is_key(leaf) else leaf, np.float64)


def _is_float(leaf: Any) -> bool:
    return jnp.issubdtype(jnp.asarray(leaf).dtype, jnp.floating)


def _map_floats(function: Any, tree: PyTree) -> PyTree:
    return jax.tree.map(lambda leaf: function(leaf) if _is_float(leaf) else leaf, tree)


def _at(tree: PyTree, *index: Any) -> PyTree:
    return jax.tree.map(lambda leaf: leaf[index], tree)


def _stacked(trees: list) -> PyTree:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)
