import jax
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.agents.episodes import EpisodeLog
from pseudocount_jax.agents.rooms import RoomLog
from pseudocount_jax.folder.positions import Position
from pseudocount_jax.runs.training.recorder import Recorder


def three_steps(loss=(1, 2, 6), learnt=(True, True, True)):
    """Three agent steps of two steps of two environments. One episode ends in each."""
    valid = np.array([[[1, 1], [0, 1]], [[1, 1], [1, 1]], [[1, 0], [1, 1]]], bool)
    ended = np.array([[[1, 0], [0, 0]], [[0, 0], [0, 1]], [[0, 0], [1, 0]]], bool)
    ramp = np.arange(12).reshape(3, 2, 2)
    pictured = np.array([[3, -1], [-1, 3], [5, -1]])
    rooms = RoomLog(num_seen=ramp[..., 0], pictured=pictured, picture=ramp[..., 1:, None])
    log = EpisodeLog(valid=valid, ended=ended, score=10.0 * ramp, length=ramp, rooms=rooms)
    return pc.agents.Metrics(
        log=log,
        bonus=0.5 * valid,
        bonus_scalars={},
        overflow=0.25 * valid,
        losses={"loss": np.array(loss)},
        learnt=np.array(learnt),
    )


def recorder_at(frame=0, frames=10**12):
    position = Position(seed=7, frame=frame)
    return Recorder(position, frames=frames, frames_per_transition=4, steps_per_row=3)


def test_reset_steps_are_no_frames_and_a_finished_seed_closes_its_row():
    recorder = recorder_at(frames=28)
    entries = recorder.record(jax.tree.map(lambda leaf: leaf[:2], three_steps()))
    assert recorder.finished
    assert {name: column.tolist() for name, column in entries.episodes.items()} == {
        "seed": [7, 7], "frame": [4, 28], "return": [0, 70], "length": [0, 7], "rooms": [0, 6]
    }  # fmt: skip
    assert entries.pictures == {3: 7}
    assert entries.metrics == {
        "seed": 7, "frame": 28, "score": 35, "loss": 1.5, "bonus": 0.5, "rooms": 6
    }  # fmt: skip


def test_a_row_is_the_same_however_its_steps_arrive():
    recorder = recorder_at()
    assert recorder.record(jax.tree.map(lambda leaf: leaf[:1], three_steps())).metrics is None
    assert recorder.steps_to_next_row == 2
    row = recorder.record(jax.tree.map(lambda leaf: leaf[1:], three_steps())).metrics
    assert row == recorder_at().record(three_steps()).metrics
    assert row["loss"] == 3


def test_frames_carry_on_and_loss_is_empty_until_learning_starts():
    recorder = recorder_at(2**32)
    row = recorder.record(three_steps(learnt=(False, False, False))).metrics
    assert np.isnan(row["loss"])
    row = recorder.record(three_steps(learnt=(False, True, True))).metrics
    assert (row["frame"], row["loss"]) == (2**32 + 80, 4)


def test_a_nan_loss_ends_the_seed_with_that_step():
    recorder = recorder_at()
    entries = recorder.record(three_steps(loss=(1, np.nan, 5)))
    assert recorder.finished
    assert "loss of seed 7 became NaN or infinite by frame 28" in recorder.position.failure
    assert (entries.episodes["return"].tolist(), entries.metrics["loss"]) == ([0, 70], 1)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("cause", ["reward", "bonus"])
def test_the_cause_of_a_nan_loss_is_named_and_what_was_earned_is_kept(cause, bad):
    recorder, metrics = recorder_at(), three_steps(loss=(1, np.nan, np.nan))
    (metrics.bonus if cause == "bonus" else metrics.log.score)[1, 0, 1] = bad
    entries = recorder.record(metrics)
    assert f"A {cause} of seed 7 was NaN or infinite at frame 20" in recorder.position.failure
    assert entries.episodes["return"].tolist() == [0, 70]


def test_an_episode_with_a_nan_reward_has_no_row():
    metrics = three_steps()
    metrics.log.score[1, 1, 1] = np.nan
    assert recorder_at().record(metrics).episodes["return"].tolist() == [0]


def test_an_environment_that_takes_no_reset_step_ends_the_seed():
    recorder, metrics = recorder_at(), three_steps()
    metrics.log.valid[2, 0, 1] = True
    recorder.record(metrics)
    assert (
        "did not follow an episode's end with a reset step, at frame 36"
        in recorder.position.failure
    )
