"""Exploration bonuses: from what an agent saw and did, to intrinsic rewards."""

from pseudocount_jax.bonus._episodic import episodic
from pseudocount_jax.bonus._from_density import from_density
from pseudocount_jax.bonus._from_step import from_step
from pseudocount_jax.bonus._none import none
from pseudocount_jax.bonus._normalised import normalised
from pseudocount_jax.bonus._rnd import RNDInfo, rnd
from pseudocount_jax.bonus._simhash import simhash
from pseudocount_jax.bonus.assembly import CountInfo
from pseudocount_jax.bonus.base import Bonus, Transition, TransitionBonus
from pseudocount_jax.bonus.combinators import SumInfo, scheduled, select, weighted_sum
from pseudocount_jax.bonus.recipes import binned, cts, pixelcnn
from pseudocount_jax.bonus.transitions import on_transitions

__all__ = [
    "Bonus",
    "CountInfo",
    "RNDInfo",
    "SumInfo",
    "Transition",
    "TransitionBonus",
    "binned",
    "cts",
    "episodic",
    "from_density",
    "from_step",
    "none",
    "normalised",
    "on_transitions",
    "pixelcnn",
    "rnd",
    "scheduled",
    "select",
    "simhash",
    "weighted_sum",
]
