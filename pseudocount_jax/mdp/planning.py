"""Value iteration, and the value of a given policy."""

import jax
import jax.numpy as jnp

from pseudocount_jax._common import checks

# Of the largest value: a few times float32's resolution.
_TOLERANCE = 1e-6
_Sweep = tuple[jax.Array, jax.Array, jax.Array]


def action_values(
    transitions: jax.Array,
    rewards: jax.Array,
    discount: float | jax.Array,
    *,
    guess: jax.Array | None = None,
) -> jax.Array:
    """The optimal [S, A] action values, to within 1e-6/(1 − γ) of the largest.

    >>> stay = jnp.ones((1, 2, 1))
    >>> action_values(stay, jnp.array([[0.0, 1.0]]), 0.5).round(4).tolist()
    [[1.0, 2.0]]

    Args:
        transitions: [S, A, S] probabilities.
        rewards: [S, A], of any size.
        discount: γ, between 0 and 1. A traced γ outside that gives NaN.
        guess: [S, A] values to start from. Those of a similar MDP save most of the work.
    """
    checks.check_shape("transitions", transitions, rewards.shape + rewards.shape[:1])
    checks.check_fraction("discount", discount, ends=False)
    discount = jnp.where((discount > 0) & (discount < 1), discount, jnp.nan)

    def backed_up(values: jax.Array) -> jax.Array:
        # Not a matrix product, which accelerators would round to fewer digits.
        return rewards + discount * (transitions * values.max(axis=1)[None, None]).sum(axis=2)

    # Each sweep shrinks the change by γ, so a change above `limit` is only rounding, which a
    # periodic chain can pass round for ever. The limit starts ten times too high, so that it
    # never cuts short an iteration that is still converging.
    def is_moving(carry: _Sweep) -> jax.Array:
        old, new, limit = carry
        return jnp.minimum(jnp.abs(new - old).max(), limit) > _TOLERANCE * jnp.abs(new).max()

    def sweep(carry: _Sweep) -> _Sweep:
        _, new, limit = carry
        return new, backed_up(new), discount * limit

    start = jnp.zeros(rewards.shape, jnp.float32) if guess is None else guess
    first = backed_up(start)
    carry = start.astype(first.dtype), first, 10 * jnp.abs(first - start).max()
    return jax.lax.while_loop(is_moving, sweep, carry)[1]


def policy_values(
    transitions: jax.Array, rewards: jax.Array, discount: float | jax.Array
) -> jax.Array:
    """[S, N] the values, times 1 − γ, of N Markov chains with [S, S, N] and [S, N] parameters.

    States are eliminated one by one without a subtraction (Grassmann, Taksar and Heyman 1985), so
    float32 serves for any γ. With N last this vectorises, which a batched `linalg.solve` does not.
    """
    size = len(rewards)
    stops = jnp.stack([rewards, 1 - rewards], axis=1)
    # A row holds the chances of moving to each state, of stopping with 1, and of stopping with 0.
    rows = jnp.concatenate([discount * transitions, (1 - discount) * stops], axis=1)

    def eliminate(state: jax.Array, rows: jax.Array) -> jax.Array:
        elsewhere = (jnp.arange(size + 2) != state)[:, None]
        onward = jnp.where(elsewhere, rows[state], 0)
        onward = (onward / onward.sum(axis=0, keepdims=True))[None]
        rows = jnp.where(elsewhere[None], rows + rows[:, state, None] * onward, 0)
        return jnp.where((jnp.arange(size) == state)[:, None, None], onward, rows)

    return jax.lax.fori_loop(0, size, eliminate, rows)[:, size]
