"""Games × methods × a grid of settings, as jobs on this machine or on SLURM."""

from pseudocount_jax.sweeps._run import run
from pseudocount_jax.sweeps._status import RunStatus, status

__all__ = ["RunStatus", "run", "status"]
