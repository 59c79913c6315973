"""A bonus around someone else's vectorised environment."""

from pseudocount_jax.wrappers.gymnasium import gymnasium
from pseudocount_jax.wrappers.gymnax import GymnaxWrapper, GymnaxWrapperState, gymnax

__all__ = ["GymnaxWrapper", "GymnaxWrapperState", "gymnasium", "gymnax"]
