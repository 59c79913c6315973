"""`pseudocount evaluate`."""

import argparse
from pathlib import Path
from typing import Any

from pseudocount_jax.runs import evaluate, load_seed
from pseudocount_jax.runs.evaluation.play import visits_path
from pseudocount_jax.runs.machine.platforms import keep_cpu_backend


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "evaluate",
        help="play episodes with a trained seed, and film one",
        description="Loads a seed's newest checkpoint, plays episodes without learning, prints"
        " their scores, and writes a GIF of the first with the bonus traced beneath it.",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    parser.set_defaults(_run=_run)
    parser.add_argument("folder", help="a run's folder")
    parser.add_argument("--seed", help="which of the run's seeds (the first)")
    parser.add_argument("--episodes", metavar="N", help="how many to play (10)")
    parser.add_argument("--gif", metavar="FILE", help="where to write it (FOLDER/seed-<seed>.gif)")
    parser.add_argument("--gif-steps", metavar="N", help="the most steps that it shows (1000)")
    parser.add_argument(
        "--allow-import",
        action="store_true",
        help="import, and so run, the module:factory that the folder names",
    )


def _run(
    folder: str,
    seed: Any = None,
    gif: str | Path | None = None,
    allow_import: bool = False,
    **options: Any,
) -> None:
    keep_cpu_backend()
    trained = load_seed(folder, seed, allow_import=allow_import)
    gif = gif or Path(folder) / f"seed-{trained.seed}.gif"
    played = evaluate(trained, gif=gif, **options)
    for episode, (score, length) in enumerate(zip(played.scores, played.lengths, strict=True), 1):
        print(f"episode {episode}: score {score:.7g} in {length} steps")
    print(f"seed {trained.seed} at frame {trained.frame}: mean score {played.scores.mean():.6g}")
    print(f"The GIF is {gif}")
    if played.visits is not None:
        print(f"The map of where it went is {visits_path(gif)}")
