"""Runs a policy on a bandit, and measures the potential of what it saw."""

import dataclasses

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from pseudocount_jax._common import checks
from pseudocount_jax._common.pytree import PyTree, pytree_dataclass
from pseudocount_jax._common.tally import Tally
from pseudocount_jax.bandits.arms import Arms
from pseudocount_jax.bandits.policies import Policy
from pseudocount_jax.bandits.priors import Prior
from pseudocount_jax.errors import InputError
from pseudocount_jax.potential.curves import Curve, measured_at, record_steps


@pytree_dataclass
class Record:
    """Where a run stood after `step` pulls. Each field has a leading [records] axis.

    The arm that a run would name is that of the greatest posterior mean. Ties share the naming.
    """

    step: jax.Array
    pulls: jax.Array  # [k] of each arm
    regret: jax.Array  # Σ pulls × (best mean − arm's mean), the pseudo-regret
    potential: jax.Array
    simple_regret: jax.Array  # best mean − the named arm's mean
    names_best: jax.Array  # 1 if the named arm has the best mean, and else 0


@pytree_dataclass
class SimulationState:
    policy: PyTree
    tally: Tally
    key: jax.Array


@dataclasses.dataclass(frozen=True)
class Simulator:
    """One seed's run in pieces, so that a caller can show progress between them."""

    arms: Arms
    policy: Policy
    prior: Prior

    def __post_init__(self) -> None:
        sizes = len(self.arms.means), self.policy.num_arms, self.prior.num_arms
        if len(set(sizes)) > 1:
            raise InputError(
                f"The bandit, the policy and the prior have {sizes} arms. Make them equal."
            )

    def start(self, key: jax.Array) -> SimulationState:
        policy_key, key = jax.random.split(key)
        tally = Tally.empty(self.policy.num_arms)
        return SimulationState(policy=self.policy.init(policy_key), tally=tally, key=key)

    def step(self, time: jax.Array, run: SimulationState) -> SimulationState:
        arm_key, reward_key = jax.random.split(jax.random.fold_in(run.key, time))
        arm = self.policy.select(run.policy, arm_key)
        checks.check_shape("The arm that select returns", arm, ())
        reward = self.arms.pull(reward_key, arm)
        tally = run.tally.add(arm, checks.as_number("reward", reward, self.prior.rewards))
        return SimulationState(
            policy=self.policy.update(run.policy, arm, reward), tally=tally, key=run.key
        )

    def measure(self, time: jax.Array, run: SimulationState) -> Record:
        means, pulls = jnp.asarray(self.arms.means), run.tally.pulls
        regret = jnp.where(pulls.sum() == time, (pulls * (means.max() - means)).sum(), jnp.nan)
        estimates = self.prior.means(run.tally)
        is_named = estimates == estimates.max()
        return Record(
            step=time,
            pulls=pulls,
            regret=regret,
            potential=self.prior.potential(run.tally),
            simple_regret=(means.max() - means).mean(where=is_named),
            names_best=(means == means.max()).mean(where=is_named),
        )


def simulate(
    arms: Arms,
    policy: Policy,
    key: jax.Array,
    steps: int,
    *,
    prior: Prior,
    at: ArrayLike | None = None,
) -> tuple[PyTree, Record]:
    """The policy's last state and the records of one seed. `vmap` it over keys for more.

    After an arm out of range, regret and potential are NaN. After a reward that the prior cannot
    give, potential is.

    >>> import pseudocount_jax as pc
    >>> arms, prior = pc.bandits.bernoulli_arms([0.75, 0.25]), pc.bandits.beta_prior(2)
    >>> _, record = simulate(arms, pc.bandits.round_robin(2), jax.random.key(0), 100, prior=prior)
    >>> float(record.regret[-1])
    25.0

    Args:
        arms: the bandit.
        policy: ours, or any `Policy`.
        key: the seed.
        steps: how many pulls.
        prior: under which potential is measured. The policy may have another, or none.
        at: the steps after which to record. The default is log-spaced, with the last included.
    """
    simulator, last = Simulator(arms, policy, prior), checks.check_size("steps", steps)
    at = record_steps(last, at)
    run, records = measured_at(at, simulator.step, simulator.measure, simulator.start(key))
    if at[-1] < last:
        run = jax.lax.fori_loop(int(at[-1]), last, simulator.step, run)
    return run.policy, records


def potential_curve(
    prior: Prior, arms: ArrayLike, rewards: ArrayLike, *, at: ArrayLike | None = None
) -> Curve:
    """The exploration potential along a logged history, whichever algorithm made it.

    >>> import pseudocount_jax as pc
    >>> curve = potential_curve(pc.bandits.beta_prior(2), [0, 1, 1], [0, 1, 1], at=[0, 3])
    >>> [round(value, 4) for value in curve.potential.tolist()]
    [0.25, 0.1658]

    Args:
        prior: from `beta_prior` or `gaussian_prior`.
        arms: [steps] the arm of each pull, counted from 0.
        rewards: [steps] what it paid.
        at: the steps after which to measure. The default is log-spaced, with the last included.
    """
    paid = checks.as_numbers("rewards", rewards, prior.rewards)
    checks.check_history("rewards", paid)
    pulled = checks.as_indices("arms", arms, prior.num_arms)
    checks.check_shape("arms", pulled, paid.shape)
    at = record_steps(len(paid), at)
    _, potentials = measured_at(
        at,
        lambda time, tally: tally.add(pulled[time], paid[time]),
        lambda _, tally: prior.potential(tally),
        Tally.empty(prior.num_arms),
    )
    return Curve(step=jnp.asarray(at), potential=potentials, standard_error=0 * potentials)
