"""Whole runs: takes their folders, starts or resumes them, and finishes them."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from pseudocount_jax._settings import flag_of
from pseudocount_jax.errors import DivergedError, InputError
from pseudocount_jax.folder import Results, layout, load
from pseudocount_jax.folder.locks import claim
from pseudocount_jax.folder.paths import folder_name, output_folder
from pseudocount_jax.folder.reader import SeedResults
from pseudocount_jax.folder.settings import FROM_ROUTE, amend_config, read_settings
from pseudocount_jax.folder.writer import is_vacant
from pseudocount_jax.runs.config import RunConfig, configure
from pseudocount_jax.runs.machine.hosts import Hosts
from pseudocount_jax.runs.machine.interrupts import signals_held
from pseudocount_jax.runs.machine.platforms import devices_message
from pseudocount_jax.runs.training.loop import Callback, Loop
from pseudocount_jax.runs.training.placement import Group, place_seeds
from pseudocount_jax.runs.training.program import Program, share_programs
from pseudocount_jax.runs.training.resuming import (
    accept_code,
    as_started,
    check_code,
    is_finished,
    kept_message,
    shared_settings,
)
from pseudocount_jax.runs.training.run import Run, Trial, clear_write_errors, opened, own_seeds


def train(
    *,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
    callback: Callback | None = None,
    **settings: Any,
) -> Results:
    """Trains several seeds of an agent, as `pseudocount train` does, and returns the results.

    If `out` holds this run already, it is resumed, or extended to more frames. After
    `jax.distributed.initialize`, call this on every host, with one folder that all can reach.

    Args:
        out: the run's folder. The default is runs/<env>-<agent>-<bonus>.
        progress: whether to show a progress bar.
        callback: receives each batch of new rows of metrics.csv, as a list of dicts, with the
            seed's `score` added. Each host's callback receives its own seeds.
        **settings: any flag of `pseudocount train`, such as `env="Freeway"`, `seeds=3`,
            `frames="2M"` or `num_envs=8`. `env`, `bonus` and `network` also take a factory of your
            own, whose keyword-only arguments are then settings too.

    Raises:
        InputError: before anything is changed.
        DivergedError: if a seed's reward, bonus or loss stops being finite. It is raised once
            the other seeds have finished, and its `results` are the run's.
        OSError: if the folder cannot be written. Earlier checkpoints are kept.
    """
    asked = configure(**settings)
    if not (callback is None or callable(callback)):
        raise InputError(f"callback must be a function of a list of rows, not {callback!r}.")
    default = f"runs/{folder_name(f'{asked.run.env}-{asked.run.agent}-{asked.run.bonus}')}"
    default += "-from-route" * (FROM_ROUTE in asked.values)
    folder = output_folder(default if out is None else out).absolute()
    with _stoppable_hosts() as hosts:
        if len(set(hosts.gather(repr((shared_settings(asked), asked.code))))) > 1:
            raise InputError(
                "The hosts were given different settings or code. Run one command on all."
            )
        if config := _left_to_train(folder, asked, hosts):
            with hosts.together():
                program = Program(config)
                if is_vacant(folder) and (message := program.checked_start(asked.route_file)):
                    hosts.say(message)
                groups = _place(program, len(own_seeds(config, hosts)), hosts)
            with opened(config, folder, program, hosts) as run:
                _finish(
                    Loop(program=program, hosts=hosts, callback=callback), [run], groups, progress
                )
    results = load(folder)
    if hosts.leads:
        _tell_of_limits(results)
    if results.failures:
        raise diverged(results)
    return results


def train_together(
    settings: Mapping[Path, Mapping[str, Any]], on_refusal: Callable[[Path, Exception], None]
) -> None:
    """Trains several runs on one host, in as few programs as their settings allow.

    A run whose folder cannot be taken goes to `on_refusal`, and stops no other.
    """

    @contextlib.contextmanager
    def apart(folder: Path) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            on_refusal(folder, error)

    with _stoppable_hosts() as hosts:
        asked, configs = {folder: configure(**own) for folder, own in settings.items()}, {}
        for folder in asked:
            with apart(folder):
                if config := _left_to_train(folder, asked[folder], hosts):
                    configs[folder] = config
        for program, folders in share_programs(configs):
            with contextlib.ExitStack() as held:
                runs = []
                for folder in folders:
                    with apart(folder):
                        runs.append(
                            held.enter_context(opened(configs[folder], folder, program, hosts))
                        )
                groups = _place(program, sum(run.config.run.seeds for run in runs), hosts)
                _finish(Loop(program=program, hosts=hosts, callback=None), runs, groups, False)
            for run in runs:
                _tell_of_limits(load(run.writer.folder))


@contextlib.contextmanager
def _stoppable_hosts() -> Iterator[Hosts]:
    with signals_held() as signals:
        try:
            yield Hosts(signals)
        except InterruptedError as error:
            if signals:  # which end the process before the error is seen
                with contextlib.suppress(OSError):  # the terminal may have closed
                    print(error, file=sys.stderr, flush=True)
            raise


def _left_to_train(folder: Path, asked: RunConfig, hosts: Hosts) -> RunConfig | None:
    """The run as its folder has it, or None if it has finished."""
    with hosts.together():
        config = as_started(folder, asked)
        finished = is_finished(folder, config)
        check_code(folder, config)
    if message := kept_message(asked, config):
        hosts.say(message)
    if not all(hosts.gather(finished)):
        return config
    hosts.say(f"The run in {folder} has already finished its {config.run.frames} frames.")
    with hosts.together():
        if hosts.leads:
            _amend_finished(folder, config)
    return None


def _place(program: Program, num_trials: int, hosts: Hosts) -> list[Group]:
    groups = place_seeds(range(num_trials), program)
    devices = list(groups[0]) if groups else jax.local_devices()
    hosts.say(devices_message(devices, program.config.values.get("cts_backend")))
    return groups


def _finish(loop: Loop, runs: list[Run], groups: list[Group], progress: bool) -> None:
    hosts = loop.hosts
    trials = [Trial(run, seed) for run in runs for seed in own_seeds(run.config, hosts)]
    try:
        with hosts.together():
            loop.train(trials, groups, progress)
    except InterruptedError:
        for run in runs if hosts.leads else ():
            run.draw_figures()
        raise
    with hosts.together():
        for run in runs if hosts.leads else ():
            run.draw_figures()
            with clear_write_errors(run.writer):
                run.writer.finish()


def _tell_of_limits(results: Results) -> None:
    worst = {name: np.nan_to_num(values).max(initial=0) for name, values in results.metrics.items()}
    memory_full = any(worst[name] for name in worst if name.endswith("memory_full"))
    tell_of_fullness(worst.get("overflow", 0), memory_full, " metrics.csv shows when.")


def tell_of_fullness(overflow: float, memory_full: float, more: str = "") -> None:
    if overflow:
        print(
            f"CTS ran out of nodes for up to {100 * overflow:.2g}% of pixels, which then had a"
            f" shorter context. --cts-nodes 0 is exact, and has no such overflow.{more}",
            file=sys.stderr,
        )
    if memory_full:
        print(
            "The bonus's memory filled, and it then forgot its oldest steps. --bonus-memory sets"
            f" its size.{more}",
            file=sys.stderr,
        )


def _amend_finished(folder: Path, config: RunConfig) -> None:
    accept_code(folder, config)
    stored = read_settings(folder)
    if config.run.label != stored.get("label"):
        with claim(folder):
            amend_config(folder, {"label": config.run.label})
        print(f"Its label is now {config.run.label!r}.")
    for name in {"log_every", "tensorboard", "checkpoint_every"} - config.from_preset:
        if getattr(config.run, name) != stored.get(name):
            print(f"{flag_of(name)} has no effect on frames that are already trained.")


def diverged(results: SeedResults) -> DivergedError:
    first, *others = results.failures.values()
    error = DivergedError(
        f"{len(results.failures)} of {len(results.seeds)} seeds failed. {first}"
        + f" {results.folder / layout.FAILED} has the other causes." * bool(others)
        + " The results up to each failure are kept, and any other seeds have finished."
    )
    error.results = results
    return error
