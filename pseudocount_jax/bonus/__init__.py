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
from pseudocount_jax.bonus.combinators import SumInfo, product, scheduled, select, weighted_sum
from pseudocount_jax.bonus.learned.coin_flip import CoinFlipInfo, coin_flip
from pseudocount_jax.bonus.learned.disagreement import disagreement
from pseudocount_jax.bonus.learned.e3b import e3b
from pseudocount_jax.bonus.learned.encoders import Encoder
from pseudocount_jax.bonus.learned.icm import icm
from pseudocount_jax.bonus.learned.ngu import ngu
from pseudocount_jax.bonus.learned.noveld import noveld
from pseudocount_jax.bonus.learned.re3 import re3
from pseudocount_jax.bonus.learned.ride import ride
from pseudocount_jax.bonus.recipes import binned, cts, pixelcnn
from pseudocount_jax.bonus.transitions import on_transitions
from pseudocount_jax.bonus.visits import VisitInfo, first_visit

__all__ = [
    "Bonus",
    "CoinFlipInfo",
    "CountInfo",
    "Encoder",
    "RNDInfo",
    "SumInfo",
    "Transition",
    "TransitionBonus",
    "VisitInfo",
    "binned",
    "coin_flip",
    "cts",
    "disagreement",
    "e3b",
    "episodic",
    "first_visit",
    "from_density",
    "from_step",
    "icm",
    "ngu",
    "none",
    "normalised",
    "noveld",
    "on_transitions",
    "pixelcnn",
    "product",
    "re3",
    "ride",
    "rnd",
    "scheduled",
    "select",
    "simhash",
    "weighted_sum",
]
