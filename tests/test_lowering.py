"""What can be checked of accelerators without one."""

import jax
import jax.export
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.core import ClosedJaxpr, Jaxpr

import pseudocount_jax as pc
from pseudocount_jax.parts.agents import AGENTS
from pseudocount_jax.runs.training.config import configure
from tests.bonus.test_learned import CASES, FIRST

KEY = jax.random.key(0)
SEEDS = 2
FRAMES, VECTORS = np.zeros((3, 2, 84, 84), np.uint8), np.zeros((3, 2, 2), np.float32)
BONUSES = {
    "cts": (pc.bonus.cts(), FRAMES),
    "whole cts": (pc.bonus.cts(max_nodes=None), FRAMES),
    "parallel cts": (pc.bonus.cts(backend="parallel"), FRAMES),
    "pixelcnn": (pc.bonus.pixelcnn(), FRAMES),
    "simhash": (pc.bonus.simhash(), FRAMES),
    "rnd": (pc.bonus.normalised(pc.bonus.rnd()), FRAMES),
    "binned": (pc.bonus.episodic(pc.bonus.binned(bounds=([0, 0], [1, 1]))), VECTORS),
}
MDP_PRIOR = pc.mdp.dirichlet_prior(3, 2)
POTENTIALS = {
    "bernoulli": lambda x: pc.potential.bernoulli(x, x),
    "bernoulli_lookahead": lambda x: pc.potential.bernoulli_lookahead(x, x),
    "many_arms": lambda x: pc.potential.bernoulli_expected_loss(jnp.tile(x, 5), 1.0),
    "gaussian": lambda x: pc.potential.gaussian(x, x),
    "gaussian_lookahead": lambda x: pc.potential.gaussian_lookahead(x, x, 1.0),
    "finite": lambda x: pc.potential.finite(x, jnp.outer(x, x)),
    "sampled": lambda x: pc.potential.sampled(
        KEY, lambda key: jax.random.beta(key, x, x), jnp.argmax, lambda arm, means: means[arm]
    ),
    "mdp": lambda x: pc.mdp.potential(MDP_PRIOR, x.argmax(), KEY, num_samples=4),
    "mdp_lookahead": lambda x: pc.mdp.potential_lookahead(
        MDP_PRIOR, x.argmax(), KEY, num_samples=4
    ),
}


def racy_scatters(jaxpr):
    """Those whose result could depend on the order of their writes."""
    for equation in jaxpr.eqns:
        name = equation.primitive.name
        if name in ("scatter", "scatter-add") and not equation.params["unique_indices"]:
            table, indices, _ = (variable.aval for variable in equation.invars)
            batches = equation.params["dimension_numbers"].scatter_indices_batching_dims
            writes = np.prod(np.delete(indices.shape[:-1], batches).astype(int))
            if writes > 1 and (name == "scatter" or jnp.issubdtype(table.dtype, jnp.floating)):
                yield equation
        for inner in jax.tree.leaves(dict(equation.params)):
            if isinstance(inner, Jaxpr | ClosedJaxpr):
                yield from racy_scatters(inner)


def check(function, *arguments):
    stacked = jax.tree.map(lambda x: jax.ShapeDtypeStruct((SEEDS, *x.shape), x.dtype), arguments)
    # Export would ask to serialise the trees, so they go in and out as their leaves.
    leaves, tree = jax.tree.flatten(stacked)
    flat = jax.jit(lambda *leaves: jax.tree.leaves(jax.vmap(function)(*tree.unflatten(leaves))))
    exported = jax.export.export(flat, platforms=["cuda", "tpu"])(*leaves)
    assert exported.platforms == ("cuda", "tpu")
    assert not list(racy_scatters(flat.trace(*leaves).jaxpr.jaxpr))


@pytest.mark.parametrize(("bonus", "rollout"), BONUSES.values(), ids=BONUSES)
def test_a_bonus_lowers(bonus, rollout):
    def use(key, rollout, first):
        state = bonus.init(key, rollout[0, 0], num_envs=2)
        state, *paid = bonus.update_many(state, rollout, first=first)
        return paid, bonus.query(state, rollout[0])

    check(use, KEY, rollout, np.zeros((3, 2), bool))


@pytest.mark.parametrize("name", ["ride", "disagreement", "e3b", "ngu", "re3", "coin_flip"])
def test_a_learned_bonus_lowers(name):
    bonus, steps, _ = CASES[name]
    bonus = pc.bonus.on_transitions(bonus)

    def use(steps, first):
        state = bonus.init(KEY, jax.tree.map(lambda leaf: leaf[0, 0], steps), num_envs=3)
        return bonus.update_many(state, steps, first=first)

    check(use, steps, FIRST)


@pytest.mark.parametrize("potential", POTENTIALS.values(), ids=POTENTIALS)
def test_a_potential_lowers(potential):
    check(potential, np.ones(3, np.float32))


@pytest.mark.parametrize("name", AGENTS)
def test_a_maze_step_lowers(name):
    imitating = {"bonus_head": True, "imitation": 1} if name == "ppo" else {}
    _, agent = configure(agent=name, **imitating).build(range(SEEDS))
    check(lambda key: agent.step(agent.init(key)), KEY)


def test_the_check_sees_a_race():
    def add(index):
        return jax.lax.fori_loop(0, 2, lambda _, table: table.at[index].add(0.1), jnp.zeros(3))

    with pytest.raises(AssertionError):
        check(add, np.zeros(2, np.int32))
