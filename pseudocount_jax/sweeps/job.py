"""What runs in a job's own process."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import submitit

from pseudocount_jax.folder.sweep import clear_ending, write_ending
from pseudocount_jax.runs import train
from pseudocount_jax.runs.platforms import keep_cpu_backend


@dataclasses.dataclass(frozen=True)
class Job(submitit.helpers.Checkpointable):
    """Being Checkpointable, it is requeued at a time limit. The run folder has all its state."""

    folder: str
    settings: dict[str, Any]
    # Variables to set, or to unset where None, before JAX starts.
    environment: dict[str, str | None]

    def __call__(self) -> None:
        for name, value in self.environment.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        keep_cpu_backend()
        log = Path(submitit.JobEnvironment().paths.stdout)
        clear_ending(log)  # from before it was requeued
        try:
            train(out=self.folder, progress=False, **self.settings)
        except (InterruptedError, SystemExit):
            write_ending(log, "stopped", "")
            raise SystemExit(1) from None
        except Exception as error:
            write_ending(log, "failed", str(error) or repr(error))
            raise
        write_ending(log, "waiting", "")  # as it will be, if the sweep is given more frames
