"""The settings of a bandit experiment."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import jax
import numpy as np

from pseudocount_jax import bandits
from pseudocount_jax._common.checks import check_same_types
from pseudocount_jax._common.readers import (
    Count,
    Fraction,
    Positive,
    choice,
    count,
    number_pair,
    numbers,
    words,
)
from pseudocount_jax._common.settings import Settings, settings_of_class
from pseudocount_jax.bandits.priors import Prior
from pseudocount_jax.bandits.simulation import Simulator
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder.settings import BANDITS
from pseudocount_jax.parts.factories import (
    FactoryName,
    factory_named,
    names_factory,
    not_a_factory,
)
from pseudocount_jax.parts.part import Part, own_part
from pseudocount_jax.runs.config import Config, resolved, unused

# Each seed's pulls of each arm are kept at some 70 steps.
MOST_ARMS = 10_000

_Maker = Callable[["BanditSettings", Prior], bandits.Policy]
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
class BanditSettings(Settings):
    """Those of a bandit experiment.

    Attributes:
        arms: the arms' true means.
        rewards: bernoulli or gaussian.
        algorithms: which to run, also of top_two_thompson, successive_halving and your own
            module:factory.
        steps: pulls of each seed.
        seeds: how many seeds of each algorithm.
        first_seed: the seeds count up from this one.
        prior: a Beta prior's alpha and beta (1 1), or a Gaussian one's mean and deviation (0 1).
        noise_std: the deviation of Gaussian rewards.
        epsilon: epsilon_greedy's chance of a random arm.
        ocucb_variance: the variance that ocucb assumes.
        allow_changed_code: go on though a factory of yours has changed, as that is harmless.
    """

    arms: Annotated[tuple[float, ...], numbers] = (0.6, 0.5, 0.4, 0.4)
    rewards: Annotated[str, choice(["bernoulli", "gaussian"])] = "bernoulli"
    algorithms: Annotated[tuple[str, ...], _read_algorithms] = tuple(_BY_DEFAULT)
    steps: Count = 10_000
    seeds: Annotated[int, count(1, 100000)] = 100
    first_seed: Annotated[int, count(0)] = 0
    prior: Annotated[tuple[float, ...], number_pair] | None = None
    noise_std: Positive = 1.0
    epsilon: Fraction = 0.1
    ocucb_variance: Positive = 1.0
    allow_changed_code: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.arms) > MOST_ARMS:
            raise InputError(
                f"`arms` may have {MOST_ARMS:,} arms, not {len(self.arms):,}. Give fewer, or"
                " call pc.bandits.simulate, which has no limit."
            )
        is_bernoulli = self.rewards == "bernoulli"
        if is_bernoulli and self.noise_std != 1:
            raise InputError("Bernoulli arms have no `noise_std`. Add `rewards='gaussian'`.")
        if is_bernoulli and not all(0 <= mean <= 1 for mean in self.arms):
            raise InputError(
                f"The means of Bernoulli arms must lie in [0, 1], and `arms` is {list(self.arms)}."
                " For other means, add `rewards='gaussian'`."
            )
        object.__setattr__(
            self, "prior", self.prior or ((1.0, 1.0) if is_bernoulli else (0.0, 1.0))
        )


SECTIONS = {"the experiment": settings_of_class(BanditSettings)}
# Our policies' settings. A user's of the same name keeps its own default.
_OF_POLICIES = ("epsilon", "ocucb_variance")


@dataclasses.dataclass(frozen=True, kw_only=True)
class BanditConfig(Config):
    kind = BANDITS
    run: BanditSettings

    def again(self, **settings: Any) -> "BanditConfig":
        return self  # it has no presets

    @property
    def frames(self) -> int:
        return self.run.seeds * self.run.steps

    def simulators(self) -> dict[str, Simulator]:
        prior: Prior
        run = self.run
        means, size, parameters = np.array(run.arms), len(run.arms), run.prior or ()
        if run.rewards == "bernoulli":
            arms, prior = bandits.bernoulli_arms(means), bandits.beta_prior(size, *parameters)
        else:
            arms = bandits.gaussian_arms(means, run.noise_std)
            prior = bandits.gaussian_prior(size, *parameters, noise_std=run.noise_std)
        own = {part.title: part for part in self.parts}
        return {
            name: _own_simulator(own[name], self.values["own_policies"][name], arms, prior)
            if name in own
            else Simulator(arms, POLICIES[name](run, prior), prior)
            for name in run.algorithms
        }


def configure_bandits(**given: Any) -> BanditConfig:
    """A factory's argument with the name of a setting here, such as `steps`, takes its value."""
    of_run, _ = resolved(SECTIONS, given, {})
    run = BanditSettings(**of_run)
    parts = [own_part(name, "prior") for name in run.algorithms if isinstance(name, FactoryName)]
    shared, own = {n: value for n, value in vars(run).items() if n not in _OF_POLICIES}, {}
    for part in parts:
        rest = {name: setting for name, setting in part.settings.items() if name not in shared}
        taken = {name: shared[name] for name in part.settings if name in shared}
        own[part.title] = taken | resolved({part.title: rest}, given, {})[0]
    known = [*of_run, *(name for part in parts for name in part.settings)]
    for name in sorted(given.keys() - known):
        raise unused(name, parts, known, {})
    return BanditConfig(
        run=run, values={"own_policies": own} if own else {}, parts=parts, sources={}
    )


def _own_simulator(
    part: Part, values: Mapping[str, Any], arms: bandits.Arms, prior: Prior
) -> Simulator:
    """It traces a step, so that a mistake shows before any other algorithm has run."""
    if not isinstance(policy := part.build(prior, values=values), bandits.Policy):
        raise InputError(
            f"{part.title} must return a pc.bandits.Policy(init, select, update, num_arms), not a"
            f" {type(policy).__name__}."
        )
    simulator = Simulator(arms, policy, prior)
    start = jax.eval_shape(simulator.start, jax.random.key(0))
    after = jax.eval_shape(simulator.step, np.int32(0), start)
    check_same_types(f"The state of {part.title}", after.policy, start.policy)
    return simulator
