import os
import shutil
import signal
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import pseudocount_jax as pc
from pseudocount_jax.folder.arrays import load_arrays, save_arrays
from pseudocount_jax.runs.searching.config import configure_search
from pseudocount_jax.runs.searching.drivers import driver_of
from pseudocount_jax.runs.states import array_shapes
from pseudocount_jax.search import console, replaying
from pseudocount_jax.search.atari import AtariSearch, Game, GameConfig, sticky_moves
from pseudocount_jax.search.base import Method
from pseudocount_jax.search.console import Console
from pseudocount_jax.search.rounds import Rounds

ale_py = pytest.importorskip("ale_py")

# It scores and changes rooms within a few thousand frames.
QUICK = {"env": "private_eye", "place_walks": 2, "archive_size": 64, "cts_nodes": 64}
QUICK |= {"log_every": 2000, "progress": False}


def plain_ale(rom):
    ale = ale_py.ALEInterface()
    ale.setFloat("repeat_action_probability", 0)
    ale.loadROM(ale_py.roms.get_rom_path(rom))
    ale.reset_game()
    return ale


def files(folder):
    paths = [folder / "search.csv", *folder.glob("routes/*.csv"), *folder.glob("rooms/*/*")]
    return {path.relative_to(folder): path.read_bytes() for path in paths}


@pytest.fixture(scope="module")
def half(tmp_path_factory):
    return pc.runs.search(out=tmp_path_factory.mktemp("half"), frames=8000, workers=1, **QUICK)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return pc.runs.search(out=tmp_path_factory.mktemp("whole"), frames=16_000, workers=2, **QUICK)


def test_the_route_replays_in_plain_ale_py_to_the_score_claimed(whole):
    route, ale = pd.read_csv(whole.folder / "routes/0.csv"), plain_ale("private_eye")
    assert list(route) == ["action"]
    assert sum(map(ale.act, route["action"].tolist())) == whole.best_scores()[0] > 0
    changes = np.flatnonzero(np.diff(route["action"])) + 1
    assert (changes % 4).any()  # sticky actions change within a step
    assert Image.open(whole.folder / "routes/0.gif").n_frames == len(route) // 4 + 1


def test_each_room_that_is_counted_has_its_picture(whole):
    pictures = whole.room_pictures(0)
    assert len(pictures) == whole.rows["rooms"][-1] > 1
    assert len({each.tobytes() for each in pictures.values()}) == len(pictures)


def test_neither_resuming_nor_the_number_of_workers_changes_a_byte(half, whole, tmp_path):
    shutil.copytree(half.folder, tmp_path / "run")
    pc.runs.search(out=tmp_path / "run", frames=16_000, workers=1, **QUICK)
    assert files(tmp_path / "run") == files(whole.folder)


@pytest.fixture(scope="module")
def saved(half):
    settings = {name: value for name, value in QUICK.items() if name != "progress"}
    like = array_shapes(driver_of(configure_search(**settings)).saved_shapes)
    (path,) = half.folder.glob("checkpoints/*/arrays")
    return path.relative_to(half.folder), load_arrays(path, like, 2)


def test_a_folder_holds_no_state_of_an_emulator(saved):
    size = len(Game("PrivateEye", GameConfig()).console.start)
    assert not [name for name, array in saved[1].items() if size in array.shape]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("search.method.archive.slots.entries.route", lambda a: a * 0, "does not lead"),
        ("search.method.by_place.slots.entries.score", lambda a: a + 1, "does not lead"),
        ("plan.starts.route", lambda a: a * 0 + 255, "no move"),
        ("search.best.length", lambda a: a + 10**6, "no move"),
        ("search.best.score", lambda a: a + 5, "best route scores"),
    ],
)
def test_a_changed_checkpoint_is_refused(half, saved, tmp_path, name, change, message):
    (path, arrays), folder = saved, shutil.copytree(half.folder, tmp_path / "run")
    shutil.rmtree(folder / path)
    save_arrays(
        folder / path, arrays | {name: np.asarray(change(arrays[name]), arrays[name].dtype)}
    )
    with pytest.raises(pc.InputError, match=f"seed-0-frame.* is refused: .*{message}"):
        pc.runs.search(out=folder, frames=16_000, **QUICK)


def test_moves_stick_as_ale_pys_frames_do():
    actions = np.tile([[3], [4]], (20_000, 1))
    frames = replaying.executed(np.asarray(sticky_moves(jax.random.key(0), actions, 0.25)).ravel())
    differs = frames.reshape(-1, 4) != actions
    # A whole step sticks one time in 256, and the next then has nothing to change.
    np.testing.assert_allclose(differs.mean(axis=0), 0.25 ** np.arange(1, 5), rtol=0.2, atol=0.001)
    assert differs[:, 0].mean() == pytest.approx(0.25, abs=0.007)
    assert replaying.executed(np.array([5 + 18, 7 + 72, 2 + 36])).tolist() == [0, *[5] * 9, 2, 2]


@pytest.mark.parametrize("past_death", [0, 0.25, 1])
def test_a_lost_life_ends_its_share_of_walks_and_every_emulated_frame_is_counted(past_death):
    game = Game("MontezumaRevenge", GameConfig(past_death=past_death))
    keeper = Method(
        init=lambda key, start, action: (start, np.zeros((2, 24, 8), bool)),
        choose=lambda state, key: (state, jax.tree.map(lambda x: x.repeat(8, 0), state[0])),
        learn=lambda state, plan, w: ((state[0], jax.numpy.stack([w.is_taken, w.is_safe])), True),
        num_walks=8,
        config=pc.search.NoveltyConfig(),
    )
    search, answers, orders = AtariSearch(game, Rounds(game.described(), keeper, False)), [], []
    with search.workers(1) as order:
        start = jax.jit(search.init)(jax.random.key(0))
        state = search.advance(start, 1500, lambda o: orders.append(o) or order(o), answers.append)
    taken = []
    for each in orders:
        game.console.restore(each["state"])
        lives = [
            (game.console.step(move), game.console.ale.lives())[1]
            for move in each["moves"].tolist()
        ]
        taken.append((lives.index(5) + 1, 6) if each["ends_at_death"] and 5 in lives else (24, 0))
    outlasting = np.mean([not each["ends_at_death"] for each in orders])
    assert abs(outlasting - past_death) <= 3 * np.sqrt(past_death * (1 - past_death) / len(orders))
    assert state.search.steps == sum(steps for steps, _ in taken)
    is_taken, is_safe = state.search.method[1].sum(axis=1).tolist()
    assert is_taken == [steps for steps, _ in taken[-8:]]
    assert is_safe == [max(steps - dropped, 0) for steps, dropped in taken[-8:]]
    assert (min(taken)[0] < 24) == (past_death < 1)


@pytest.mark.parametrize(("novelty", "share"), [("cts", 0.25), ("random", 0.25), ("cells", 1)])
def test_all_of_go_explores_walks_outlast_a_life_and_a_quarter_of_the_others(novelty, share):
    assert configure_search(env="Pong", novelty=novelty).values["past_death"] == share


def test_an_emulator_that_dies_gives_an_error_and_no_hang():
    game = Game("Pong", GameConfig())
    search = AtariSearch(game, Rounds(game.described(), pc.search.by_cells(None), False))
    game.rom += ".missing"
    with search.workers(1) as order, pytest.raises(ChildProcessError, match="same command"):
        order(np.zeros(1, game.console.records(100)[0])).result()


def games():
    quick = ("montezuma_revenge", "breakout", "qbert")
    marks = lambda rom: [] if rom in quick else [pytest.mark.slow]  # noqa: E731
    return [pytest.param(rom, marks=marks(rom)) for rom in ale_py.roms.get_all_rom_ids()]


@pytest.mark.parametrize("rom", games())
def test_saving_and_returning_changes_nothing_that_follows(rom):
    path, random = ale_py.roms.get_rom_path(rom), np.random.default_rng(0)
    if not ale_py.ALEInterface.isSupportedROM(path):
        pytest.skip("ale-py cannot play it")
    console, route, score = Console(str(path), resets=True), [], 0

    def draw():
        return (
            random.choice(console.actions, 4).repeat(3) + 18 * random.integers(3, size=12)
        ).tolist()

    for _ in range(12):
        state = console.save()
        for move in draw():
            console.step(move)
        console.restore(state)
        route += (moves := draw())
        score += sum(map(console.step, moves))
    ale = plain_ale(rom)
    assert sum(map(ale.act, replaying.executed(np.array(route)).tolist())) == score
    np.testing.assert_array_equal(ale.getRAM(), console.ale.getRAM())
    np.testing.assert_array_equal(ale.getScreen(), console.ale.getScreen())


def test_pitfalls_room_changes_just_when_the_player_crosses_the_screens_edge():
    game, seen = Game("Pitfall", GameConfig()), []
    for _ in range(250):
        game.console.step(ale_py.Action.LEFT.value)
        seen.append(game.console.ale.getRAM()[[game.room_byte, 97]].astype(int))  # 97 holds x
    room_change, move = np.diff(seen, axis=0).T
    np.testing.assert_array_equal(room_change != 0, move > 100)
    assert np.count_nonzero(room_change) == 4


def test_an_emulator_that_is_suspended_in_mid_answer_still_gives_all_of_it():
    game = Game("Freeway", GameConfig())
    layout, step = game.console.records(24)
    order = np.zeros(1, layout)
    order["state"], order["most_steps"] = game.console.start, 24
    command = [sys.executable, "-P", "-u", console.__file__, game.rom, "24", "0", "1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        worker.stdin.write(order.tobytes())
        worker.stdin.close()
        first = worker.stdout.read(1)  # the rest is more than a pipe holds
        worker.send_signal(signal.SIGSTOP)
        os.waitpid(worker.pid, os.WUNTRACED)
        worker.send_signal(signal.SIGCONT)
        assert len(first + worker.stdout.read()) == 24 * step.itemsize


def test_an_emulator_that_is_never_collected_ends_without_a_report_of_leaks():
    program = (
        "import gc, runpy, sys; own = runpy.run_path(sys.argv[1])['Console'](sys.argv[2]);"
        " cycle = [own]; cycle.append(cycle); gc.freeze()"  # as the command does when it ends
    )
    command = [sys.executable, "-c", program, console.__file__, ale_py.roms.get_rom_path("pong")]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stderr == ""
