"""`pseudocount evaluate`."""

from pathlib import Path
from typing import Any

from pseudocount_jax._common.settings import settings_of
from pseudocount_jax.cli.flags import add_command, add_settings
from pseudocount_jax.runs import evaluate, load_seed
from pseudocount_jax.runs.evaluation.play import visits_path
from pseudocount_jax.runs.machine.platforms import keep_cpu_backend


def add_to(commands: Any) -> None:
    parser = add_command(
        commands,
        "evaluate",
        _run,
        help="play episodes with a trained seed, and film one",
        description="Loads a seed's newest checkpoint, plays episodes without learning, prints"
        " their scores, and writes a GIF of the first with the bonus and any pseudo-count traced"
        " beneath it.",
    )
    parser.add_argument("folder", help="a run's folder")
    parser.add_argument("--gif", metavar="FILE", help="where to write it (FOLDER/seed-<seed>.gif)")
    settings = settings_of(load_seed, ["seed"]) | settings_of(evaluate)
    add_settings(
        parser, {n: settings[n] for n in ("seed", "episodes", "gif_steps", "allow_import")}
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
