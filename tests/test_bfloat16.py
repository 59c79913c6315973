"""Given bfloat16, each function does what it does for the same numbers in float32."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import pseudocount_jax as pc

KEY = jax.random.key(0)
THIRDS = [1 / 3] * 3
VALUES = [[0.9, 0.2, 0.1], [0.3, 0.8, 0.1], [0.3, 0.2, 0.7]]
SEEN = np.random.default_rng(0).normal(size=(4, 3, 2))


def paid(bonus, seen):
    state = bonus.init(KEY, seen[0, 0], num_envs=3)
    return bonus.update_many(state, seen, first=np.zeros((4, 3), bool))[1]


def gains(model, xs):
    return model.update_many(model.init(KEY), xs)[1].gain


def bandit(f):
    prior = pc.bandits.gaussian_prior(2, f(0.1), f(2), noise_std=f(0.5))
    arms, policy = pc.bandits.gaussian_arms(f([0.6, 0.3]), f(0.5)), pc.bandits.ocucb(2, 9, psi=f(2))
    return pc.bandits.simulate(arms, policy, KEY, 9, prior=prior, at=[9])[1].potential


def mdp(f):
    return pc.mdp.tabular_mdp(f([[THIRDS]] * 3), f([[0.1], [0.2], [0.9]]), f(THIRDS))


def advantages(f):
    no = jnp.zeros(300, bool)
    return pc.agents.generalised_advantages(
        reward=f([1.0] * 300), value=f([0.5] * 300), next_value=f([0.5] * 300), terminated=no,
        truncated=no, valid=~no, discount=0.999, trace_decay=1.0,
    )  # fmt: skip


def policy_loss(loss, f, **options):
    batch = pc.agents.Batch(
        action=jnp.array([0, 1, 2]), log_prob=f([-1.0, -0.7, -0.9]), advantage=f([1.0, -2, 0.3]),
        target=f([0.3, 0.1, 2]), valid=jnp.ones(3, bool),
    )  # fmt: skip
    return loss(f(VALUES), f(VALUES[0]), batch, value_cost=0.5, entropy_cost=0.01, **options)[0]


def q_loss(f):
    valid = jnp.ones(3, bool)
    target = pc.agents.mixed_target(
        reward=f(VALUES[0]), terminated=~valid, next_q=f(VALUES), next_target_q=f(VALUES),
        episode_return=f([1, np.nan, 2]), discount=0.999, monte_carlo=0.1,
    )  # fmt: skip
    return target, pc.agents.dqn_loss(
        f(VALUES), action=jnp.arange(3), target=f(VALUES[0]), valid=valid
    )


def gaussian_model(f):
    log_prob = lambda mean, x: jax.scipy.stats.norm.logpdf(x, mean)  # noqa: E731
    return pc.density.from_log_prob(
        log_prob, lambda key: jnp.zeros(2), optax.sgd(0.1), bin_volume=f(0.01)
    )


CASES = {
    "bernoulli": lambda f: pc.potential.bernoulli(f([7, 6.5]), f([5, 300])),
    "lookahead": lambda f: pc.potential.gaussian_lookahead(f([0.1, 0.2]), f([1, 0.3]), f(0.7)),
    "finite": lambda f: pc.potential.finite(f(THIRDS), f(VALUES)),
    "information": lambda f: pc.potential.finite_information_gain(
        f(THIRDS), f([THIRDS, [0.1, 0.2, 0.7], THIRDS])
    ),
    "posterior": lambda f: pc.potential.posterior(f(THIRDS), f([-0.3, -2, -1])),
    "sampled": lambda f: pc.potential.sampled(
        KEY, lambda key: f(jax.random.uniform(key, (3,))), jnp.argmax, lambda arm, env: env[arm]
    ),
    "curve": lambda f: pc.bandits.potential_curve(
        pc.bandits.beta_prior(2, f(0.5)), [0, 1], f([1, 0.3]), at=[2]
    ),
    "bandit": bandit,
    "planning": lambda f: pc.mdp.action_values(
        f([[[0.5, 0.25, 0.25]]] * 3), f([[0.1], [0.2], [0.9]]), f(0.9)
    ),
    "mbie_eb": lambda f: pc.mdp.mbie_eb(2, 2, beta=f(0.1), discount=f(0.9)).init(KEY).values,
    "pseudo_count": lambda f: pc.pseudo_count(
        pc.Recoding(log_prob=f(-2.3), log_prob_after=f(-2.1), gain=f(0.2))
    ),
    "limit": lambda f: pc.theory.count_ratio_limit(frequency=f(0.3), ratio=f(1.1), rate=f(0.7)),
    "factored": lambda f: gains(pc.density.factored([2], prior=f(0.3)), np.array([[0], [1]])),
    "step_size": lambda f: gains(pc.density.step_size(3, f(0.1)), np.array([0, 1])),
    "from_log_prob": lambda f: gains(gaussian_model(f), f(SEEN[0])),
    "simhash": lambda f: paid(
        pc.bonus.simhash(f(0.3), bounds=(f(-3), f(3)), table_size=64), f(SEEN)
    ),
    "binned": lambda f: paid(pc.bonus.binned(f(0.3), bounds=(f([-3, -3]), f([3, 3]))), f(SEEN)),
    "rnd": lambda f: paid(
        pc.bonus.normalised(pc.bonus.rnd(f(0.3), learning_rate=f(0.01)), f(0.3), discount=f(0.9)),
        f(SEEN),
    ),
    "sum": lambda f: paid(
        pc.bonus.weighted_sum([pc.bonus.simhash(table_size=64)], f([0.3])), f(SEEN)
    ),
    "advantages": advantages,
    "a2c_loss": lambda f: policy_loss(pc.agents.a2c_loss, f),
    "ppo_loss": lambda f: policy_loss(pc.agents.ppo_loss, f, ratio_clip=0.1),
    "dqn": q_loss,
}
# These need concrete numbers.
CONCRETE = {
    "dirichlet": lambda f: gains(pc.density.dirichlet(f([0.3, 1])), np.array([0, 1])),
    "mixture": lambda f: gains(
        pc.density.mixture([pc.density.empirical(2)] * 3, f(THIRDS)), np.array([0, 1])
    ),
    "mdp": mdp,
}


def short(values):
    return jnp.asarray(values, jnp.bfloat16)


def widened(values):
    """The same numbers, but for rows of probabilities, which must be made to sum to 1 again."""
    exact = short(values).astype(jnp.float32)
    if isinstance(values, list) and np.ndim(values) and np.allclose(np.sum(values, -1), 1):
        return exact / exact.sum(axis=-1, keepdims=True)
    return exact


def assert_same(got, expected):
    for one, other in zip(*map(jax.tree.leaves, (got, expected)), strict=True):
        assert one.dtype == other.dtype
        np.testing.assert_allclose(one, other, rtol=1e-4, atol=1e-7, equal_nan=False)


@pytest.mark.parametrize("case", (CASES | CONCRETE).values(), ids=CASES | CONCRETE)
def test_concrete(case):
    assert_same(case(short), case(widened))


@pytest.mark.parametrize("name", ["bernoulli", "finite", "simhash"])
def test_traced(name):
    assert_same(jax.jit(lambda: CASES[name](lambda x: short(x) + 0))(), CASES[name](widened))
