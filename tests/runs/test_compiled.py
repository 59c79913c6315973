from concurrent.futures import ThreadPoolExecutor

import chex
import jax
import numpy as np
import pytest

from pseudocount_jax.runs.training.compiled import in_one_program, in_two_programs, starter
from pseudocount_jax.runs.training.config import configure
from tests.processes import TINY


def test_two_programs_do_what_one_does():
    _, agent = configure(**TINY, bonus_head=True, imitation=1, imitation_steps=64).build(range(2))
    start = starter(agent)
    shapes = jax.eval_shape(start, np.arange(2))
    with ThreadPoolExecutor() as compiler:
        ways = (
            in_one_program(agent, shapes, 3, compiler),
            *in_two_programs([agent], shapes, compiler),
        )
    (one, of_one), (two, of_two) = (advance(start(np.arange(2)), 3) for advance in ways)
    chex.assert_trees_all_close((one.params, of_one), (two.params, of_two), rtol=1e-5, atol=1e-7)


def test_learning_is_one_program_for_any_emulators_and_so_can_be_cached():
    pytest.importorskip("envpool")
    config = configure(**TINY, env="Pong", network="mlp", frame_size=8)

    def text_of_learning(seeds):
        _, agent = config.build(seeds)
        arguments = jax.eval_shape(lambda: agent.act(agent.init(jax.random.key(0))))
        return jax.jit(agent.learn).lower(*arguments).as_text()

    first = text_of_learning(range(1))
    assert "callback" not in first
    assert first == text_of_learning(range(1, 2))
