"""The settings of a bandit experiment."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pseudocount_jax import bandits
from pseudocount_jax._settings import (
    Settings,
    choice,
    count,
    number,
    number_pair,
    numbers,
    optional,
    setting,
    words,
)
from pseudocount_jax.bandits.priors import Prior
from pseudocount_jax.bandits.simulation import Simulator
from pseudocount_jax.errors import InputError
from pseudocount_jax.runs.bandit.own import own_simulator
from pseudocount_jax.runs.parts.factories import (
    FactoryName,
    factory_named,
    names_factory,
    not_a_factory,
)

# Each seed's pulls of each arm are kept at some 70 steps.
MOST_ARMS = 10_000

_Maker = Callable[["BanditConfig", Prior], bandits.Policy]
_BY_DEFAULT: dict[str, _Maker] = {
    "minep": lambda _, prior: bandits.minep(prior),
    "thompson": lambda _, prior: bandits.thompson(prior),
    "ucb1": lambda config, _: bandits.ucb1(len(config.arms)),
    "ocucb": lambda config, _: bandits.ocucb(
        len(config.arms), config.steps, variance=config.ocucb_variance
    ),
    "epsilon_greedy": lambda config, _: bandits.epsilon_greedy(
        len(config.arms), epsilon=config.epsilon
    ),
    "round_robin": lambda config, _: bandits.round_robin(len(config.arms)),
    "optimal": lambda config, _: bandits.optimal(np.array(config.arms)),
    "information_gain": lambda _, prior: bandits.information_gain(prior),
}
POLICIES: dict[str, _Maker] = _BY_DEFAULT | {
    "top_two_thompson": lambda _, prior: bandits.top_two_thompson(prior),
    "successive_halving": lambda config, _: bandits.successive_halving(
        len(config.arms), config.steps
    ),
}


def _read_algorithms(name: str, value: Any) -> tuple[str, ...]:
    def read(item: Any) -> str:
        if isinstance(item, bandits.Policy):
            raise not_a_factory(name, item)
        return (
            factory_named(name, item)
            if names_factory(item)
            else choice(POLICIES)("algorithm", item)
        )

    items = value if type(value) in (list, tuple) else [value]
    if not any(callable(item) or isinstance(item, FactoryName | bandits.Policy) for item in items):
        items = words(name, value)
    return tuple(dict.fromkeys(map(read, items)))


@dataclasses.dataclass(frozen=True, kw_only=True)
class BanditConfig(Settings):
    arms: tuple[float, ...] = setting((0.6, 0.5, 0.4, 0.4), numbers, "the arms' true means")
    rewards: str = setting("bernoulli", choice(["bernoulli", "gaussian"]), "bernoulli or gaussian")
    algorithms: tuple[str, ...] = setting(
        tuple(_BY_DEFAULT),
        _read_algorithms,
        "which to run, also of top_two_thompson, successive_halving and your own module:factory",
    )
    steps: int = setting(10_000, count(), "pulls of each seed")
    seeds: int = setting(100, count(1, 100_000), "how many seeds of each algorithm")
    first_seed: int = setting(0, count(0), "the seeds count up from this one")
    prior: tuple[float, ...] | None = setting(
        None,
        optional(number_pair),
        "a Beta prior's alpha and beta (1 1), or a Gaussian one's mean and deviation (0 1)",
    )
    noise_std: float = setting(1.0, number(above=True), "the deviation of Gaussian rewards")
    epsilon: float = setting(0.1, number(0, 1), "epsilon_greedy's chance of a random arm")
    ocucb_variance: float = setting(1.0, number(above=True), "the variance that ocucb assumes")

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.arms) > MOST_ARMS:
            raise InputError(
                f"--arms may have {MOST_ARMS:,} arms, not {len(self.arms):,}. Give fewer, or"
                " call pc.bandits.simulate, which has no limit."
            )
        is_bernoulli = self.rewards == "bernoulli"
        if is_bernoulli and self.noise_std != 1:
            raise InputError("Bernoulli arms have no --noise-std. Add --rewards gaussian.")
        if is_bernoulli and not all(0 <= mean <= 1 for mean in self.arms):
            raise InputError(
                f"The means of Bernoulli arms must lie in [0, 1], and --arms is {list(self.arms)}."
                " For other means, add --rewards gaussian."
            )
        object.__setattr__(
            self, "prior", self.prior or ((1.0, 1.0) if is_bernoulli else (0.0, 1.0))
        )

    def simulators(
        self, own: Mapping[str, Mapping[str, Any]] | None = None
    ) -> dict[str, Simulator]:
        """`own` has the settings of each user's factory."""
        prior: Prior
        means, size, parameters = np.array(self.arms), len(self.arms), self.prior or ()
        if self.rewards == "bernoulli":
            arms, prior = bandits.bernoulli_arms(means), bandits.beta_prior(size, *parameters)
        else:
            arms = bandits.gaussian_arms(means, self.noise_std)
            prior = bandits.gaussian_prior(size, *parameters, noise_std=self.noise_std)
        return {
            name: own_simulator(name, (own or {}).get(name, {}), arms, prior)
            if isinstance(name, FactoryName)
            else Simulator(arms, POLICIES[name](self, prior), prior)
            for name in self.algorithms
        }
