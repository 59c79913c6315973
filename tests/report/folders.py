"""Run folders with results chosen by hand."""

import json

import pandas as pd

RUN = {"agent": "ppo", "bonus": "cts", "preset": "quick", "frames": 1000, "log_every": 10}


def write_run(folder, scores, *, env="Pong", first_seed=0, reached=None, **settings):
    """Each seed's score is one number, or the returns of episodes that end every 5 frames."""
    settings = RUN | {"env": env, "seeds": len(scores), "first_seed": first_seed} | settings
    episodes, metrics = [], []
    for index, score in enumerate(scores):
        seed, end = first_seed + index, settings["frames"] if reached is None else reached[index]
        frames = range(5, end + 1, 5)
        returns = score if isinstance(score, list) else [score] * len(frames)
        episodes += [
            (seed, *each, 5, 1 + each[0] // 400) for each in zip(frames, returns, strict=False)
        ]
        metrics += [(seed, end, 0.5, 0.1, 1 + end // 400)] * bool(end)
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps({"format_version": 1, **settings}))
    for name, rows, columns in (
        ("episodes.csv", episodes, ["return", "length"]),
        ("metrics.csv", metrics, ["loss", "bonus"]),
    ):
        table = pd.DataFrame(rows, columns=["seed", "frame", *columns, "rooms"])
        table.to_csv(folder / name, index=False)
    return folder
