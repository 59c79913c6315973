"""A whole run: takes its folder, starts or resumes it, and finishes it."""

import contextlib
import dataclasses
import os
import sys
from pathlib import Path
from typing import Any

import jax
import numpy as np

from pseudocount_jax._settings import flag_of
from pseudocount_jax.errors import DivergedError, InputError
from pseudocount_jax.folder import Results, layout, load
from pseudocount_jax.folder.locks import claim, has_locks, is_live
from pseudocount_jax.folder.paths import output_folder
from pseudocount_jax.folder.positions import Position, failed_positions
from pseudocount_jax.folder.settings import read_settings, write_label
from pseudocount_jax.folder.writer import RunWriter, is_vacant, make_folder
from pseudocount_jax.runs.config import RunConfig, configure
from pseudocount_jax.runs.hosts import Hosts
from pseudocount_jax.runs.interrupts import signals_held
from pseudocount_jax.runs.loop import Callback, Loop, clear_write_errors, draw_figures
from pseudocount_jax.runs.placement import place_seeds, split_evenly
from pseudocount_jax.runs.platforms import devices_message
from pseudocount_jax.runs.resuming import (
    as_started,
    check_holds,
    is_finished,
    kept_message,
    newest_position,
    resuming_message,
    shared_settings,
)
from pseudocount_jax.runs.states import array_shapes, state_shapes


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
            `frames="2M"` or `num_envs=8`.

    Raises:
        InputError: before anything is changed.
        DivergedError: if a seed's reward, bonus or loss stops being finite. It is raised once
            the other seeds have finished, and its `results` are the run's.
        OSError: if the folder cannot be written. Earlier checkpoints are kept.
    """
    asked = configure(**settings)
    if not (callback is None or callable(callback)):
        raise InputError(f"callback must be a function of a list of rows, not {callback!r}.")
    default = f"runs/{asked.run.env}-{asked.run.agent}-{asked.run.bonus}"
    folder = output_folder(default if out is None else out).absolute()
    with signals_held() as signals:
        hosts = Hosts(signals)
        if len(set(hosts.gather(repr(shared_settings(asked))))) > 1:
            raise InputError("The hosts were given different settings. Run one command on all.")
        with hosts.together():
            config = as_started(folder, asked)
            finished = is_finished(folder, config)
        if message := kept_message(asked, config):
            _say(hosts, message)
        if all(hosts.gather(finished)):
            _say(hosts, f"The run in {folder} has already finished its {config.run.frames} frames.")
            with hosts.together():
                if hosts.leads:
                    _amend_finished(folder, config)
        else:
            try:
                _run(config, folder, hosts, progress, callback)
            except InterruptedError as error:
                if signals:  # which end the process before the error is seen
                    with contextlib.suppress(OSError):  # the terminal may have closed
                        print(error, file=sys.stderr, flush=True)
                raise
    results = load(folder)
    if hosts.leads and (worst := np.nan_to_num(results.metrics.get("overflow", 0)).max()) > 0:
        print(
            f"CTS ran out of nodes for up to {100 * worst:.2g}% of pixels, which then had a shorter"
            " context; see overflow in metrics.csv. --cts-nodes 0 is exact.",
            file=sys.stderr,
        )
    if results.failures:
        raise _diverged(results)
    return results


def _amend_finished(folder: Path, config: RunConfig) -> None:
    stored = read_settings(folder)
    if config.run.label != stored.get("label"):
        with claim(folder):
            write_label(folder, config.run.label)
        print(f"Its label is now {config.run.label!r}.")
    for name in {"log_every", "tensorboard", "checkpoint_every"} - config.from_preset:
        if getattr(config.run, name) != stored.get(name):
            print(f"{flag_of(name)} has no effect on frames that are already trained.")


def _diverged(results: Results) -> DivergedError:
    first, *others = results.failures.values()
    error = DivergedError(
        f"{len(results.failures)} of {len(results.seeds)} seeds failed. {first}"
        + f" {results.folder / layout.FAILED} has the other causes." * bool(others)
        + " The results up to each failure are kept, and any other seeds have finished."
    )
    error.results = results
    return error


def _run(
    config: RunConfig, folder: Path, hosts: Hosts, progress: bool, callback: Callback | None
) -> None:
    own_seeds = split_evenly(config.seeds, hosts.count)[hosts.index]
    with contextlib.ExitStack() as locks:
        with hosts.together():
            env, agent = config.build(config.seeds[:1])
            groups = place_seeds(own_seeds, env, agent, config.run)
            like = array_shapes(state_shapes(agent))
            devices = list(groups[0]) if groups else jax.local_devices()
            _say(hosts, devices_message(devices, config.settings().get("cts_backend")))
        writer = RunWriter(
            folder,
            config.record(),
            diagnostics=[*agent.loss_names, *["overflow"] * config.can_overflow],
            has_rooms=env.num_rooms > 0,
            is_shared=hosts.count > 1,
        )
        with hosts.together(), clear_write_errors(writer):
            if hosts.leads:
                make_folder(folder)
            if hosts.count > 1 and folder.is_dir() and not has_locks(folder):
                raise InputError(
                    f"The file system of {folder} has no file locks, which several hosts need."
                    " Choose another --out, or give each host a run of its own with --first-seed."
                )
            if hosts.leads:
                locks.enter_context(claim(folder))
        positions = _take_up(config, writer, hosts, own_seeds, like)
        with hosts.together():
            if not hosts.leads:
                if not is_live(folder):
                    raise InputError(
                        f"Host 0 is not running in {folder}. Give an --out that all hosts share."
                    )
                locks.enter_context(claim(folder, hosts.index))

        loop = Loop(
            config=config, writer=writer, hosts=hosts, positions=positions, callback=callback
        )
        try:
            with hosts.together():
                loop.train(groups, progress)
        except InterruptedError:
            if hosts.leads:
                draw_figures(writer)
            raise
        with hosts.together(), clear_write_errors(writer):
            if hosts.leads:
                draw_figures(writer)
                writer.finish()


def _take_up(
    config: RunConfig, writer: RunWriter, hosts: Hosts, own_seeds: range, like: dict[str, Any]
) -> dict[int, Position]:
    """Finds where every seed goes on from, and takes the folder back to there."""
    with hosts.together():
        resumed = not is_vacant(writer.folder)
        check_holds(writer.folder, config)  # again, as another process may have come first
        failed = failed_positions(writer.folder)
        own = [
            dataclasses.asdict(failed.get(seed) or newest_position(writer.folder, seed, like))
            for seed in own_seeds
        ]
    positions = {each["seed"]: Position(**each) for part in hosts.gather(own) for each in part}
    with hosts.together(), clear_write_errors(writer):
        if hosts.leads:
            writer.start_from(positions)
    if resumed:
        _say(hosts, resuming_message(positions, config.run.frames))
    return positions


def _say(hosts: Hosts, message: str) -> None:
    if hosts.leads:
        print(message, flush=True)
