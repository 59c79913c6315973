"""The GRU that gives PPO and A2C a memory (Cho et al. 2014)."""

import jax
import jax.numpy as jnp


def gru_step(hidden: jax.Array, inputs: jax.Array, kernel: jax.Array) -> jax.Array:
    """h′ = (1 − z)·n + z·h, with r and z = σ(x + hU), and n = tanh(x + r·hU).

    Args:
        hidden: [N, H].
        inputs: [N, 3H], the step's features after a dense layer, as r's, z's and n's parts.
        kernel: [H, 3H], the matrices U in the same order.
    """
    (x_r, x_z, x_n), (h_r, h_z, h_n) = (
        jnp.split(each, 3, -1) for each in (inputs, hidden @ kernel)
    )
    new = jnp.tanh(x_n + jax.nn.sigmoid(x_r + h_r) * h_n)
    return new + jax.nn.sigmoid(x_z + h_z) * (hidden - new)


def reset_hidden(hidden: jax.Array, is_reset: jax.Array) -> jax.Array:
    """What is carried on from a step. A reset step still remembers, as it values the last
    observation of an episode that was cut short.
    """
    return jnp.where(is_reset[:, None], 0, hidden)


def unroll(
    hidden: jax.Array, inputs: jax.Array, is_reset: jax.Array, kernel: jax.Array
) -> jax.Array:
    """[T, N, H] the state after each of [T, N] steps, from `hidden` before the first."""

    def step(hidden: jax.Array, row: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        inputs, is_reset = row
        hidden = gru_step(hidden, inputs, kernel)
        return reset_hidden(hidden, is_reset), hidden

    if len(inputs) == 1:  # as in acting, where a loop would only cost time
        return gru_step(hidden, inputs[0], kernel)[None]
    return jax.lax.scan(step, hidden, (inputs, is_reset))[1]
