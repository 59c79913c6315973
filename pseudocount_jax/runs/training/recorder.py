"""Turns one seed's metrics into rows of the run's tables."""

import dataclasses
import math
from statistics import fmean
from typing import Any

import jax
import numpy as np

from pseudocount_jax.agents import Metrics
from pseudocount_jax.folder.layout import BONUS_PREFIX, COVERAGE, column_of
from pseudocount_jax.folder.positions import Position
from pseudocount_jax.folder.reader import RECENT_EPISODES
from pseudocount_jax.folder.settings import MONITOR
from pseudocount_jax.folder.writer import NewRows


class Recorder:
    """Moves one seed's position on. Its rows do not depend on how its steps were batched."""

    def __init__(
        self,
        position: Position,
        *,
        frames: int,
        frames_per_transition: int,
        steps_per_row: int,
        can_overflow: bool = False,
        scored_envs: int | None = None,
        has_coverage: bool = False,
    ) -> None:
        self.position = position
        self._frames, self._scored_envs = frames, scored_envs or math.inf
        self._frames_per_transition = frames_per_transition
        self._steps_per_row, self._has_coverage = steps_per_row, has_coverage
        self._of_transitions = ["bonus", *["overflow"] * can_overflow]

    @property
    def finished(self) -> bool:
        return self.position.is_done(self._frames)

    @property
    def steps_to_next_row(self) -> int:
        return self._steps_per_row - self.position.steps % self._steps_per_row

    def record(self, metrics: Metrics) -> NewRows:
        """Takes agent steps stacked as NumPy arrays, which go no further than the next row.

        A number that is not finite ends the seed, with the step that has it.
        """
        position = self.position
        # Environments count in turn, so no two of a seed's episodes end on one frame.
        transitions = np.cumsum(metrics.log.valid, dtype=np.int64).reshape(metrics.bonus.shape)
        frame = position.frame + self._frames_per_transition * transitions
        if fault := _missed_reset(metrics, frame, position.seed) or _first_fault(
            metrics, frame, position.seed
        ):
            step, position.failure = fault
            metrics, frame = jax.tree.map(lambda leaf: leaf[: step + 1], (metrics, frame))
        log = metrics.log
        is_scored = np.arange(log.ended.shape[-1]) < self._scored_envs
        log = dataclasses.replace(log, ended=log.ended & np.isfinite(log.score) & is_scored)
        episodes: dict[str, Any] = {
            "seed": np.full(log.ended.sum(), position.seed),
            "frame": frame[log.ended],
            "return": log.score[log.ended],
            "length": log.length[log.ended],
            "rooms": log.rooms.num_seen[log.ended.nonzero()[:2]],
            **{column_of(name): each[log.ended] for name, each in (log.measures or {}).items()},
        }
        new = log.rooms.pictured >= 0
        pictures = dict(zip(log.rooms.pictured[new].tolist(), log.rooms.picture[new], strict=True))

        position.frame = int(frame.max())
        position.steps += len(frame)
        position.episode_rows += len(episodes["seed"])
        scores = position.recent_scores + episodes["return"].tolist()
        position.recent_scores = scores[-RECENT_EPISODES:]
        position.pictured_rooms = sorted({*position.pictured_rooms, *pictures})
        if log.cells is not None:
            cells = np.unique(log.cells[..., 0].astype(np.int64) * 2**32 + log.cells[..., 1])
            position.cells = sorted({*position.cells, *cells.tolist()})
        losses = {column_of(name): each[metrics.learnt] for name, each in metrics.losses.items()}
        of_bonus = {name: getattr(metrics, name)[log.valid] for name in self._of_transitions}
        of_bonus |= {BONUS_PREFIX + n: each[log.valid] for n, each in metrics.bonus_scalars.items()}
        of_bonus |= {} if metrics.monitor is None else {MONITOR: metrics.monitor[log.valid]}
        for name, values in (of_bonus | losses).items():
            total, count = position.sums.get(name, (0, 0))
            values = values[np.isfinite(values)]
            position.sums[name] = [total + float(values.sum(dtype=np.float64)), count + values.size]

        due = self.finished or position.steps % self._steps_per_row == 0
        row = self._close_row(int(log.rooms.num_seen[-1, -1])) if due else None
        return NewRows(seed=position.seed, episodes=episodes, metrics=row, pictures=pictures)

    def _close_row(self, rooms: int) -> dict[str, float]:
        position = self.position
        means = {
            name: float(f"{total / count:.7g}") if count else math.nan
            for name, (total, count) in position.sums.items()
        }
        position.sums = {}
        position.metric_rows += 1
        return {
            "seed": position.seed,
            "frame": position.frame,
            "score": fmean(position.recent_scores or [math.nan]),
            **({"rooms": rooms} if rooms else {}),
            **({COVERAGE: len(position.cells) or rooms} if self._has_coverage else {}),
            **means,
        }


def _first_fault(metrics: Metrics, frame: np.ndarray, seed: int) -> tuple[int, str] | None:
    """The first step with a number that is not finite, and what to tell the user."""
    bad_loss = metrics.learnt & ~np.isfinite(metrics.losses.get("loss", 0))
    is_sound = (np.isfinite(metrics.log.score) & np.isfinite(metrics.bonus)).all(axis=(1, 2))
    for step in np.flatnonzero(bad_loss | ~is_sound).tolist():
        # A bad reward or bonus spoils the loss too, so those come first.
        for name, values, advice in (
            ("reward", metrics.log.score[step], "The environment gave it, or got a bad action."),
            ("bonus", metrics.bonus[step], "Try a lower `beta`, or learning rate for the bonus."),
        ):
            if (bad := ~np.isfinite(values)).any():
                first = frame[step][bad][0]
                return (
                    step,
                    f"A {name} of seed {seed} was NaN or infinite at frame {first}. {advice}",
                )
        return step, (
            f"The loss of seed {seed} became NaN or infinite by frame {frame[step].max()}."
            " Try a lower `learning_rate`, with another `out`."
        )
    return None


def _missed_reset(metrics: Metrics, frame: np.ndarray, seed: int) -> tuple[int, str] | None:
    """A user's environment may break the order of steps, which would merge its episodes."""
    log = metrics.log
    ended, valid = (flags.reshape(-1, flags.shape[-1]) for flags in (log.ended, log.valid))
    wrong = ended & ~valid
    wrong[1:] |= ended[:-1] & valid[1:]
    if not wrong.any():
        return None
    step, time, env = np.argwhere(wrong.reshape(frame.shape))[0]
    return int(step), (
        f"The environment of seed {seed} did not follow an episode's end with a reset step, at"
        f" frame {frame[step, time, env]}. The last step must show the last observation, and the"
        " next must ignore its action and set `first`: see pc.envs.TimeStep."
    )
