"""`pseudocount search`."""

import argparse
import functools
import json
from typing import Any

import numpy as np

from pseudocount_jax.cli.flags import add_command, add_folder_flags, add_settings
from pseudocount_jax.errors import DivergedError
from pseudocount_jax.report.searches import NO_POLICY
from pseudocount_jax.runs import SearchResults, search
from pseudocount_jax.runs.machine.platforms import cache_compilations
from pseudocount_jax.runs.parts.options import options_of_class
from pseudocount_jax.runs.searching.config import (
    BY_CELLS,
    BY_NOVELTY,
    GAME,
    SearchSettings,
    configure_search,
)


def add_to(commands: Any) -> None:
    parser = add_command(
        commands,
        "search",
        help="search an environment from saved states",
        description="Returns to saved states that a bonus finds new, walks at random from them, and"
        " keeps the best route. The same command again resumes, and a larger --frames extends. The"
        " environment and the bonus take the settings that `pseudocount train --help` lists.",
        usage="%(prog)s [--env ENV] [--novelty NOVELTY] [--out FOLDER] [...]",
    )
    parser.set_defaults(_run=functools.partial(_run, parser))
    add_folder_flags(parser, "the search's folder (runs/<env>-search-<novelty>)")
    of_cells = {n: option for n, option in BY_CELLS.options.items() if n not in BY_NOVELTY.options}
    add_settings(parser, "settings of the search", options_of_class(SearchSettings))
    add_settings(parser, "settings of its walks and archives", BY_NOVELTY.options)
    add_settings(parser, f"settings of {BY_CELLS.title}", of_cells)
    add_settings(parser, f"settings of {GAME.title}", GAME.options)


def _run(
    parser: argparse.ArgumentParser,
    /,
    out: str | None = None,
    show_settings: bool = False,
    **settings: Any,
) -> None:
    if settings.pop("help", False):
        parser.print_help()
        parser.exit()
    if show_settings:
        print(json.dumps(configure_search(**settings).settings(), indent=2))
        return
    cache_compilations()
    try:
        _summarise(search(out=out, progress=True, **settings))
    except DivergedError as error:
        _summarise(error.results)
        raise


def _summarise(results: SearchResults) -> None:
    scores, rooms = results.best_scores(), results.rooms_at([np.inf])[:, 0]
    for seed, score, seen in zip(results.seeds, scores, rooms, strict=True):
        line = "no episode ended" if np.isnan(score) else f"best route's score {score:.7g}"
        line += "" if np.isnan(seen) else f", rooms {seen:.0f}"
        print(
            f"seed {seed}:",
            f"failed. {results.failures[seed]}" if seed in results.failures else line,
        )
    print(NO_POLICY, f"The results are in {results.folder}", sep="\n")
