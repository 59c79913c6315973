"""The settings of a bandit experiment."""

import dataclasses
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from pseudocount_jax import bandits
from pseudocount_jax._settings import Settings, choice, count, flag_of, number, setting
from pseudocount_jax.bandits.priors import Prior
from pseudocount_jax.bandits.simulation import Simulator
from pseudocount_jax.errors import InputError

# The potential's quadrature takes about 2,600 bytes × arms² for each seed.
MOST_ARMS = 700

POLICIES: dict[str, Callable[["BanditConfig", Prior], bandits.Policy]] = {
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


def _words(name: str, value: Any) -> list[str]:
    """The items of a list, or of text that separates them by spaces, commas or semicolons."""
    text = (
        value
        if isinstance(value, str) or not hasattr(value, "__iter__")
        else " ".join(map(str, value))
    )
    words: list[str] = []
    for word in re.findall(r"[^\s;\[\]()]+", str(text).replace("−", "-")):
        if re.fullmatch(r"-?\d+,\d+,?", word):
            raise InputError(
                f"In {flag_of(name)}, {word!r} could be one number or two. Write decimals with a"
                " point, and put spaces between whole numbers."
            )
        words += filter(None, word.split(","))
    if not words:
        raise InputError(f"{name} ({flag_of(name)}) is empty. Give one or more.")
    return words


def _numbers(name: str, value: Any) -> tuple[float, ...]:
    try:
        return tuple(map(float, _words(name, value)))
    except InputError:
        raise
    except ValueError:
        raise InputError(
            f"{name} ({flag_of(name)}) must be numbers, like 0.6 0.5, not {value!r}."
        ) from None


def _read_prior(name: str, value: Any) -> tuple[float, ...] | None:
    if value is not None and len(value := _numbers(name, value)) != 2:
        raise InputError(f"{name} ({flag_of(name)}) must be two numbers, not {len(value)}.")
    return value


def _read_algorithms(name: str, value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(choice(POLICIES)("algorithm", word) for word in _words(name, value)))


@dataclasses.dataclass(frozen=True, kw_only=True)
class BanditConfig(Settings):
    arms: tuple[float, ...] = setting((0.6, 0.5, 0.4, 0.4), _numbers, "the arms' true means")
    rewards: str = setting("bernoulli", choice(["bernoulli", "gaussian"]), "bernoulli or gaussian")
    algorithms: tuple[str, ...] = setting(tuple(POLICIES), _read_algorithms, "which to run")
    steps: int = setting(10_000, count(), "pulls of each seed")
    seeds: int = setting(100, count(1, 100_000), "how many seeds of each algorithm")
    first_seed: int = setting(0, count(0), "the seeds count up from this one")
    prior: tuple[float, ...] | None = setting(
        None,
        _read_prior,
        "a Beta prior's alpha and beta (1 1), or a Gaussian one's mean and deviation (0 1)",
    )
    noise_std: float = setting(1.0, number(above=True), "the deviation of Gaussian rewards")
    epsilon: float = setting(0.1, number(0, 1), "epsilon_greedy's chance of a random arm")
    ocucb_variance: float = setting(1.0, number(above=True), "the variance that ocucb assumes")

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.arms) > MOST_ARMS:
            raise InputError(
                f"--arms may have {MOST_ARMS} arms, not {len(self.arms):,}, as the memory for the"
                " potential grows with their square. Give fewer. For regret alone, step a policy"
                " such as pc.bandits.thompson yourself."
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

    def simulators(self) -> dict[str, Simulator]:
        prior: Prior
        means, size, parameters = np.array(self.arms), len(self.arms), self.prior or ()
        if self.rewards == "bernoulli":
            arms, prior = bandits.bernoulli_arms(means), bandits.beta_prior(size, *parameters)
        else:
            arms = bandits.gaussian_arms(means, self.noise_std)
            prior = bandits.gaussian_prior(size, *parameters, noise_std=self.noise_std)
        return {
            name: Simulator(arms, POLICIES[name](self, prior), prior) for name in self.algorithms
        }
