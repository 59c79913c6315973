"""`pseudocount search`."""

from typing import Any

import numpy as np

from pseudocount_jax._common.messages import say
from pseudocount_jax.cli.flags import add_command, add_folder_flags, add_sections, show_settings
from pseudocount_jax.errors import DivergedError
from pseudocount_jax.report.searches import NO_POLICY
from pseudocount_jax.runs import SearchResults, search
from pseudocount_jax.runs.searching.config import SECTIONS, configure_search


def add_to(commands: Any) -> None:
    parser = add_command(
        commands,
        "search",
        _run,
        takes_settings=True,
        help="search an environment from saved states",
        description="Returns to saved states that a bonus finds new, walks at random from them, and"
        " keeps the best route. The same command again resumes, and a larger --frames extends. The"
        " environment and the bonus take the settings that `pseudocount train --help` lists.",
        usage="%(prog)s [--env ENV] [--novelty NOVELTY] [--out FOLDER] [...]",
    )
    add_folder_flags(parser, "the search's folder (runs/<env>-search-<novelty>)")
    add_sections(parser, SECTIONS)


def _run(out: str | None = None, **settings: Any) -> None:
    if settings.pop("show_settings", False):
        return show_settings(configure_search(**settings))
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
        line = f"failed. {results.failures[seed]}" if seed in results.failures else line
        say(f"seed {seed}: {line}")
    print(NO_POLICY, f"The results are in {results.folder}", sep="\n")
