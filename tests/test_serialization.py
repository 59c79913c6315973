import subprocess
import sys

import chex
import flax.serialization
import jax
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax._common.serialization import is_key
from pseudocount_jax.runs.training.config import configure
from tests.bonus.test_contract import COMPOSED, PLAIN

KEY = jax.random.key(0)
PRIOR = pc.mdp.dirichlet_prior


def bonus_start(bonus, rollout):
    return lambda key: bonus.init(key, jax.tree.map(lambda x: x[0, 0], rollout), num_envs=3)


def agent_start(**settings):
    return lambda key: configure(num_envs=4, **settings).build(range(1))[1].init(key)


def wrapper_start(key):
    env, params = pytest.importorskip("gymnax").make("CartPole-v1")
    return pc.wrappers.gymnax(env, pc.bonus.rnd(), 2).reset(key, params)[1]


STARTS = {name: bonus_start(*case) for name, case in (PLAIN | COMPOSED).items()} | {
    "pooled cts": pc.density.cts((2, 2), max_nodes=20).init,
    "mixture": pc.density.mixture([pc.density.empirical(3), pc.density.step_size(3, 0.1)]).init,
    "ppo": agent_start(bonus_head=True, imitation=1, imitation_steps=200),
    "dqn": agent_start(agent="dqn", replay_size=200),
    "bandit": lambda key: pc.bandits.thompson(pc.bandits.beta_prior(2)).init(key),
    "psrl": lambda key: pc.mdp.psrl(PRIOR(2, 2)).init(key),
    "mbie_eb": pc.mdp.mbie_eb(2, 2, pc.density.empirical((2, 2))).init,
    "finite prior": lambda key: pc.mdp.finite_prior([pc.mdp.chain()]),
    "gymnax wrapper": wrapper_start,
}


def filled(shapes, seed):
    random = np.random.default_rng(seed)

    def fill(leaf):
        numbers = random.integers(100, size=leaf.shape)
        return jax.random.key(seed) if is_key(leaf) else jax.device_put(numbers.astype(leaf.dtype))

    return jax.tree.map(fill, shapes)


@pytest.mark.parametrize("start", STARTS.values(), ids=STARTS)
@pytest.mark.usefixtures("broadcasting")
def test_every_state_comes_back_from_bytes(start):
    shapes = jax.eval_shape(start, KEY)
    state = filled(shapes, 1)
    for target in (filled(shapes, 2), shapes):
        restored = flax.serialization.from_bytes(target, flax.serialization.to_bytes(state))
        assert jax.tree.structure(restored) == jax.tree.structure(state)
        for got, expected in zip(*map(jax.tree.leaves, (restored, state)), strict=True):
            assert isinstance(got, jax.Array)
            assert got.dtype == expected.dtype
        chex.assert_trees_all_equal(restored, state)


def test_flax_may_be_imported_after_the_state_was_made():
    program = """
import jax, pseudocount_jax as pc
model = pc.density.empirical(3)
start = model.init(jax.random.key(0))
state, _ = model.update(start, 1)
from flax.serialization import from_bytes, to_bytes
assert model.update(from_bytes(start, to_bytes(state)), 1)[0].counts.tolist() == [0, 2, 0]
"""
    subprocess.run([sys.executable, "-c", program], check=True)
