"""`pseudocount train`."""

import argparse
import signal
import sys
from typing import Any

import jax
import numpy as np

from pseudocount_jax._common.messages import say
from pseudocount_jax.bonus.visits import KEY
from pseudocount_jax.cli.flags import (
    add_command,
    add_folder_flags,
    add_later_help,
    add_sections,
    show_help,
    show_settings,
)
from pseudocount_jax.errors import DivergedError, InputError
from pseudocount_jax.parts.bonuses import BONUSES
from pseudocount_jax.runs import Results, train
from pseudocount_jax.runs.machine.hosts import take_all_gpus_if_alone
from pseudocount_jax.runs.machine.platforms import keep_cpu_backend
from pseudocount_jax.runs.training.config import SECTIONS, configure

_HOST_FLAGS = ("distributed", "coordinator", "num_processes", "process_id")


def add_to(commands: Any) -> None:
    parser = add_command(
        commands,
        "train",
        lambda **flags: _run(parser, **flags),
        takes_settings=True,
        add_help=False,
        help="train several seeds of an agent",
        description="Trains several seeds of an agent, with or without an exploration bonus:"
        f" {', '.join(BONUSES)}."
        " With no flags, that is PPO with the CTS bonus on the maze. The preset fills in the"
        " settings that you leave out. Sizes may be written 500k, 2M, 2e6 or 2_000_000."
        " The same command again resumes the run, and a larger --frames extends it.",
        usage="%(prog)s [--env ENV] [--agent AGENT] [--bonus BONUS] [--out FOLDER] [...]",
    )
    add_later_help(parser)
    add_folder_flags(parser, "the run's folder (runs/<env>-<agent>-<bonus>)")
    add_sections(parser, SECTIONS)
    hosts = parser.add_argument_group("several hosts, which all run the same command")
    hosts.add_argument(
        "--distributed", action="store_true", help="let JAX find the hosts (SLURM, MPI, TPU pods)"
    )
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="or give process 0's address,")
    hosts.add_argument("--num-processes", metavar="N", type=int, help="their number,")
    hosts.add_argument("--process-id", metavar="I", type=int, help="and this one's, from 0")


def _join_hosts(
    distributed: bool = False,
    coordinator: str | None = None,
    num_processes: int | None = None,
    process_id: int | None = None,
) -> None:
    given = (coordinator, num_processes, process_id)
    if None in given and not distributed:
        raise InputError("Give all of --coordinator, --num-processes and --process-id.")
    try:
        detection = None if distributed else "deactivate"
        jax.distributed.initialize(*given, cluster_detection_method=detection)
    except ValueError as error:
        raise InputError(
            f"Cannot join the hosts: {error} Give --coordinator HOST:PORT, --num-processes N and"
            " a --process-id from 0 to N - 1."
        ) from None
    if distributed:
        take_all_gpus_if_alone()
    # An orderly exit tells the other hosts, which would else wait for a missed heartbeat.
    for stop in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(stop) != signal.SIG_IGN:  # as under nohup
            signal.signal(stop, lambda number, _: sys.exit(128 + number))


def _run(parser: argparse.ArgumentParser, /, out: str | None = None, **settings: Any) -> None:
    if settings.pop("help", False):
        show_help(parser, [settings])
    hosts = {name: settings.pop(name) for name in _HOST_FLAGS if name in settings}
    if settings.pop("show_settings", False):
        return show_settings(configure(**settings))
    keep_cpu_backend()
    if hosts:  # before the settings are read, as importing gymnax starts JAX
        _join_hosts(**hosts)
    try:
        _summarise(train(out=out, progress=True, **settings))
    except DivergedError as error:
        _summarise(error.results)
        raise


def _summarise(results: Results) -> None:
    if jax.process_index():
        return
    for seed, score in zip(results.seeds, results.final_scores(), strict=True):
        line = f"seed {seed}: " + ("no episode ended" if np.isnan(score) else f"score {score:.6g}")
        if seed in results.failures:
            line = f"seed {seed}: failed. {results.failures[seed]}"
        elif "rooms" in results.metrics:
            line += f", rooms {results.metrics['rooms'][results.metrics['seed'] == seed][-1]}"
        say(line)
    if results.settings.get("count_by") == KEY:
        print("The bonus counted by the environment's key, which the agent does not see.")
    print(f"The results are in {results.folder}")
