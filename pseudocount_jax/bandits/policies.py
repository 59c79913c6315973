"""Bandit policies. Each scores the arms from a tally of rewards, and breaks ties at random."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from pseudocount_jax._common import checks
from pseudocount_jax._common.checks import FINITE, POSITIVE, UNIT, Range
from pseudocount_jax._common.pytree import PyTree
from pseudocount_jax._common.random import ROUNDING, random_argmax
from pseudocount_jax._common.tally import Tally
from pseudocount_jax.bandits.priors import Prior


class Policy(NamedTuple):
    """Pure functions, written for one seed.

    Ours refuse a concrete arm or reward that is out of range. After a traced one, they select −1.

    Attributes:
        init: `key -> state`.
        select: `(state, key) -> arm`.
        update: `(state, arm, reward) -> state`.
        num_arms: what it was made for.
    """

    init: Callable[[jax.Array], PyTree]
    select: Callable[[PyTree, jax.Array], jax.Array]
    update: Callable[[PyTree, ArrayLike, ArrayLike], PyTree]
    num_arms: int


def minep(prior: Prior) -> Policy:
    """Pulls the arm that leaves the least exploration potential, in expectation (Algorithm 1).

    >>> import pseudocount_jax as pc
    >>> policy, key = minep(pc.bandits.beta_prior(2)), jax.random.key(0)
    >>> state = policy.update(policy.init(key), 0, 0.0)  # arm 0 paid nothing
    >>> int(policy.select(state, key))
    1
    """
    return _policy(lambda tally, _: -prior.lookahead(tally), *_of(prior), tolerance=ROUNDING)


def thompson(prior: Prior) -> Policy:
    """Pulls the best arm of one draw from the posterior."""
    return _policy(prior.draw_scores, *_of(prior))


def top_two_thompson(prior: Prior, *, leader_share: ArrayLike = 0.5) -> Policy:
    """Pulls one draw's best arm with probability β, and otherwise a challenger (Russo 2016).

    β is `leader_share`. The paper draws again until another arm is best, which takes ever longer.
    Here the challenger is drawn at once from the same distribution: the others' chances to be best.
    """
    share = checks.as_number("leader_share", leader_share, UNIT)

    def scores(tally: Tally, key: jax.Array) -> jax.Array:
        leader_key, challenger_key, coin_key = jax.random.split(key, 3)
        chances = prior.probability_best(tally)
        logits = jnp.log(jnp.maximum(chances, jnp.finfo(chances.dtype).tiny))
        is_leader = jnp.arange(prior.num_arms) == jax.random.categorical(leader_key, logits)
        rivals = jnp.where(is_leader, -jnp.inf, logits) + jax.random.gumbel(
            challenger_key, logits.shape
        )
        chosen = jnp.where(jax.random.uniform(coin_key) < share, is_leader, rivals)
        return jnp.where(jnp.isnan(share + chances), jnp.nan, chosen)

    return _policy(scores, *_of(prior))


def successive_halving(num_arms: int, horizon: int) -> Policy:
    """Spends `horizon` pulls in ⌈log₂ k⌉ equal rounds, and drops the worse half after each.

    It follows Karnin et al. 2013, but ranks the arms by all their rewards, not the last round's.
    A round pulls each of its arms at least once, and the last round never ends.
    """
    rounds = max(1, (checks.check_size("num_arms", num_arms) - 1).bit_length())
    sizes = -(-num_arms // 2 ** np.arange(rounds))
    quotas = np.maximum(checks.check_size("horizon", horizon) // (rounds * sizes), 1)
    ends, pulls_before = np.cumsum(sizes * quotas)[:-1], np.cumsum(quotas) - quotas

    def scores(tally: Tally, _: jax.Array) -> jax.Array:
        now = (tally.pulls.sum() >= ends).sum()
        before = jnp.asarray(pulls_before)[now]
        # A round first admits the best of the last round's arms, one by one, and then takes turns.
        is_admitted = tally.pulls > before
        waiting = jnp.where(tally.pulls == before, _upper_bounds(tally, 0), -jnp.inf)
        turns = jnp.where(is_admitted, tally.pulls.max() - tally.pulls, -jnp.inf)
        return jnp.where(is_admitted.sum() < jnp.asarray(sizes)[now], waiting, turns)

    return _policy(scores, num_arms)


def information_gain(prior: Prior) -> Policy:
    """Pulls the arm whose reward is expected to say most about the arms' means."""
    return _policy(lambda tally, _: prior.information_gain(tally), *_of(prior))


def ucb1(num_arms: int) -> Policy:
    """Each arm once, then the greatest mean + √(2 ln t / pulls) (Auer et al. 2002)."""

    def scores(tally: Tally, _: jax.Array) -> jax.Array:
        return _upper_bounds(tally, 2 * jnp.log(tally.all_pulls))

    return _policy(scores, num_arms)


def ocucb(
    num_arms: int,
    horizon: int,
    *,
    variance: ArrayLike = 1.0,
    alpha: ArrayLike = 3.0,
    psi: ArrayLike = 2.0,
) -> Policy:
    """Each arm once, then the greatest mean + √(ασ² ln(ψn/t) / pulls) (Lattimore 2015).

    n is the `horizon`, and σ² the rewards' `variance`, which for Bernoulli arms is at most ¼.
    It is greedy from step ψn on.
    """
    scale = checks.as_number("variance", variance, POSITIVE)
    scale *= checks.as_number("alpha", alpha, POSITIVE)
    reach = checks.as_number("psi", psi, POSITIVE) * float(checks.check_size("horizon", horizon))

    def scores(tally: Tally, _: jax.Array) -> jax.Array:
        return _upper_bounds(tally, scale * jnp.maximum(jnp.log(reach / (tally.all_pulls + 1)), 0))

    return _policy(scores, num_arms)


def epsilon_greedy(num_arms: int, *, epsilon: ArrayLike = 0.1) -> Policy:
    """Each arm once, then any arm with probability ε, and otherwise the greatest mean."""
    chance = checks.as_number("epsilon", epsilon, UNIT)

    def scores(tally: Tally, key: jax.Array) -> jax.Array:
        explores = (jax.random.uniform(key) < chance) & (tally.pulls > 0).all()
        greedy = jnp.where(jnp.isnan(chance), jnp.nan, _upper_bounds(tally, 0))
        return jnp.where(explores, 0, greedy)

    return _policy(scores, num_arms)


def round_robin(num_arms: int) -> Policy:
    """Pulls an arm that has been pulled least, so each round has its own order."""
    return _policy(lambda tally, _: tally.pulls.min() - tally.pulls, num_arms)


def optimal(means: ArrayLike) -> Policy:
    """Knows the [k] true means, and pulls only the best arm."""
    known = checks.as_arms("means", means, FINITE)
    return _policy(lambda *_: known, len(known))


def _of(prior: Prior) -> tuple[int, Range]:
    return prior.num_arms, prior.rewards


def _upper_bounds(tally: Tally, width: ArrayLike) -> jax.Array:
    bounds = tally.total / tally.pulls + jnp.sqrt(width / tally.pulls)
    return jnp.where(tally.pulls == 0, jnp.inf, bounds)


def _policy(
    scores: Callable[[Tally, jax.Array], jax.Array],
    num_arms: int,
    rewards: Range = FINITE,
    tolerance: float = 0.0,
) -> Policy:
    size = checks.check_size("num_arms", num_arms)

    @jax.jit
    def select(state: Tally, key: jax.Array) -> jax.Array:
        score_key, tie_key = jax.random.split(key)
        arm = random_argmax(tie_key, scores(state, score_key), tolerance)
        return jnp.where(jnp.isnan(state.total).any(), -1, arm)

    def update(state: Tally, arm: ArrayLike, reward: ArrayLike) -> Tally:
        checks.check_shape("arm", arm, ())
        arm = checks.as_indices("arm", arm, size)
        return state.add(arm, checks.as_number("reward", reward, rewards))

    return Policy(lambda key: Tally.empty(size), select, update, size)
