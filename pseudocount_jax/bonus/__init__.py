"""Exploration bonuses: from what an agent saw and did, to intrinsic rewards."""

# A run can name each function here that needs no other bonus or model.
from pseudocount_jax.bonus.asking import query_actions as query_actions
from pseudocount_jax.bonus.asking import query_info as query_info
from pseudocount_jax.bonus.base import Bonus as Bonus
from pseudocount_jax.bonus.base import Transition as Transition
from pseudocount_jax.bonus.base import TransitionBonus as TransitionBonus
from pseudocount_jax.bonus.combinators import SumInfo as SumInfo
from pseudocount_jax.bonus.combinators import product as product
from pseudocount_jax.bonus.combinators import scheduled as scheduled
from pseudocount_jax.bonus.combinators import select as select
from pseudocount_jax.bonus.combinators import weighted_sum as weighted_sum
from pseudocount_jax.bonus.episodic import episodic as episodic
from pseudocount_jax.bonus.from_density import from_density as from_density
from pseudocount_jax.bonus.from_step import from_step as from_step
from pseudocount_jax.bonus.learned.coin_flip import CoinFlipInfo as CoinFlipInfo
from pseudocount_jax.bonus.learned.coin_flip import coin_flip as coin_flip
from pseudocount_jax.bonus.learned.disagreement import disagreement as disagreement
from pseudocount_jax.bonus.learned.e3b import e3b as e3b
from pseudocount_jax.bonus.learned.encoders import Encoder as Encoder
from pseudocount_jax.bonus.learned.icm import icm as icm
from pseudocount_jax.bonus.learned.ngu import ngu as ngu
from pseudocount_jax.bonus.learned.noveld import noveld as noveld
from pseudocount_jax.bonus.learned.re3 import re3 as re3
from pseudocount_jax.bonus.learned.ride import ride as ride
from pseudocount_jax.bonus.none import none as none
from pseudocount_jax.bonus.normalised import normalised as normalised
from pseudocount_jax.bonus.on_arrays import CountInfo as CountInfo
from pseudocount_jax.bonus.per_action import per_action as per_action
from pseudocount_jax.bonus.recipes import binned as binned
from pseudocount_jax.bonus.recipes import cts as cts
from pseudocount_jax.bonus.recipes import pixelcnn as pixelcnn
from pseudocount_jax.bonus.rnd import RNDInfo as RNDInfo
from pseudocount_jax.bonus.rnd import rnd as rnd
from pseudocount_jax.bonus.simhash import simhash as simhash
from pseudocount_jax.bonus.transitions import on_transitions as on_transitions
from pseudocount_jax.bonus.visits import VisitInfo as VisitInfo
from pseudocount_jax.bonus.visits import first_visit as first_visit

__all__ = sorted(name for name, value in vars().items() if callable(value))
