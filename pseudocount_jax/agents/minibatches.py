"""Splits a rollout among the gradient steps that learn from it."""

import jax

from pseudocount_jax.errors import InputError


def check_minibatches(minibatches: int, num_envs: int, steps: int) -> None:
    if steps * num_envs % minibatches or steps * num_envs < 2 * minibatches:
        raise InputError(
            f"A rollout of {num_envs} environments × {steps} steps does not split into"
            f" {minibatches} equal minibatches of at least 2. Change `minibatches`, `num_envs` or"
            " `rollout_steps`."
        )


def shuffled_rows(key: jax.Array, batch_size: int, epochs: int, minibatches: int) -> jax.Array:
    """[epochs × minibatches, rows]. Each epoch has every row once."""
    orders = jax.vmap(lambda key: jax.random.permutation(key, batch_size))
    return orders(jax.random.split(key, epochs)).reshape(epochs * minibatches, -1)
