"""Several seeds, advanced by one compiled and vmapped call."""

import jax
import jax.numpy as jnp

from pseudocount_jax._pytree import PyTree
from pseudocount_jax.agents import Agent, Metrics


def starter(agent: Agent) -> jax.stages.Wrapped:
    """`seeds [S] uint32 -> states`."""
    return jax.jit(jax.vmap(lambda seed: agent.init(jax.random.key(seed))))


def stepper(agent: Agent, most_steps: int) -> jax.stages.Wrapped:
    """`(states, steps) -> (states, metrics [S, most_steps, ...])`. It consumes the states given.

    Only the first `steps` metrics are filled. As `steps` is not compiled in, a seed can stop at
    exactly its last step, and be extended from there.
    """
    # The vmap goes inside, as JAX cannot vmap such a loop around an emulator's ordered callback.
    step = jax.jit(jax.vmap(agent.step))

    def steps(states: PyTree, num_steps: jax.Array) -> tuple[PyTree, Metrics]:
        def take(index: jax.Array, carry: tuple[PyTree, Metrics]) -> tuple[PyTree, Metrics]:
            states, metrics = step(carry[0])
            return states, jax.tree.map(
                lambda rows, row: rows.at[:, index].set(row), carry[1], metrics
            )

        blank = jax.tree.map(
            lambda leaf: jnp.zeros((leaf.shape[0], most_steps, *leaf.shape[1:]), leaf.dtype),
            jax.eval_shape(step, states)[1],
        )
        return jax.lax.fori_loop(0, num_steps, take, (states, blank))

    return jax.jit(steps, donate_argnums=0)
