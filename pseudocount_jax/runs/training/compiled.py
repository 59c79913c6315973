"""Several seeds, advanced by compiled and vmapped calls."""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax.agents import Agent, Metrics

# (states, steps) -> (states, metrics [S, at least steps, ...]). It consumes the states given.
Advance = Callable[[PyTree, int], tuple[PyTree, Metrics]]
Options = dict[str, Any] | None


def starter(agent: Agent) -> jax.stages.Wrapped:
    """`seeds [S] uint32 -> states`. What follows the seeds goes to `agent.init` too."""
    return jax.jit(jax.vmap(lambda seed, *more: agent.init(jax.random.key(seed), *more)))


def stepper(agent: Agent, most_steps: int) -> jax.stages.Wrapped:
    """An `Advance` that is one program. Only the first `steps` of `most_steps` metrics are filled.

    As `steps` is not compiled in, a seed can stop at exactly its last step, and be extended.
    """
    # The vmap goes inside, as JAX cannot vmap such a loop around an emulator's ordered callback.
    step = jax.jit(jax.vmap(agent.step))

    def steps(states: PyTree, num_steps: jax.Array) -> tuple[PyTree, Metrics]:
        def take(index: jax.Array, carry: tuple[PyTree, Metrics]) -> tuple[PyTree, Metrics]:
            states, so_far = carry
            states, metrics = step(states)
            return states, jax.tree.map(
                lambda rows, row: rows.at[:, index].set(row), so_far, metrics
            )

        blank = jax.tree.map(
            lambda leaf: jnp.zeros((leaf.shape[0], most_steps, *leaf.shape[1:]), leaf.dtype),
            jax.eval_shape(step, states)[1],
        )
        return jax.lax.fori_loop(0, num_steps, take, (states, blank))

    return jax.jit(steps, donate_argnums=0)


def in_one_program(
    agent: Agent, shapes: PyTree, most_steps: int, compiler: Executor, options: Options = None
) -> Advance:
    """Traces here and now, and compiles in `compiler`, for which the first call waits."""
    program = compiler.submit(
        stepper(agent, most_steps).lower(shapes, np.int32(0)).compile, options
    )
    return lambda states, steps: program.result()(states, np.int32(steps))


def in_two_programs(
    agents: Sequence[Agent], shapes: PyTree, compiler: Executor, options: Options = None
) -> list[Advance]:
    """Likewise, for agents that differ only in their emulators.

    A program that steps those holds their address, so each agent has its own, which JAX's
    compilation cache never has. Learning takes far longer to compile, and is shared and cached.
    """

    def compiling(function: Callable, *arguments: PyTree) -> tuple[Future, Any]:
        lowered = jax.jit(jax.vmap(function), donate_argnums=0).lower(*arguments)
        return compiler.submit(lowered.compile, options), lowered.out_info

    acts = [compiling(agent.act, shapes) for agent in agents]
    learn, _ = compiling(agents[0].learn, shapes, acts[0][1][1])

    def advance(act: Future, states: PyTree, steps: int) -> tuple[PyTree, Metrics]:
        each = []
        for _ in range(steps):
            states, metrics = learn.result()(*act.result()(states))
            each.append(metrics)
        return states, jax.tree.map(lambda *rows: np.stack(rows, 1), *jax.device_get(each))

    return [functools.partial(advance, act) for act, _ in acts]
