"""Games × methods × a grid of settings, as jobs on this machine or on SLURM."""

from pseudocount_jax.sweeps.run import run
from pseudocount_jax.sweeps.status import RunStatus, status

__all__ = ["RunStatus", "run", "status"]
