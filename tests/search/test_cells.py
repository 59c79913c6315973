import jax
import jax.numpy as jnp
import numpy as np
import pytest

from pseudocount_jax.search import CellsConfig, by_cells
from pseudocount_jax.search.base import Entries, Plan, Walks
from pseudocount_jax.search.cells import cell_of

STEPS, WALKS, KEY = 5, 3, jax.random.key(0)


def test_a_cell_is_the_area_mean_cut_to_levels():
    picture = np.random.default_rng(0).integers(256, size=(16, 22), dtype=np.uint8)
    picture[:2, :2] = 255
    means = picture.reshape(8, 2, 11, 2).mean(axis=(1, 3)).astype(int)
    np.testing.assert_array_equal(cell_of(jnp.array(picture), CellsConfig()), 8 * means // 255)


def rounds(size, count, cells_in_all):
    """Made-up walks, in which an observation is its cell's number and a state is unique."""
    config = CellsConfig(walks=WALKS, walk_steps=STEPS, archive_size=size, cell_levels=255)
    method, random = by_cells(lambda seen: seen, config), np.random.default_rng(0)
    zero = jnp.zeros(1, jnp.int32)
    root = Entries(
        state=zero,
        observation=jnp.zeros((1, 1, 1), jnp.uint8),
        route=jnp.zeros((1, 400), jnp.uint8),
        length=zero,
        score=jnp.zeros(1),
    )
    cells, choose, learn = (
        method.init(KEY, root, zero),
        jax.jit(method.choose),
        jax.jit(method.learn),
    )
    for index in range(count):
        cells, starts = choose(cells, jax.random.key(index))
        shape, starts = (STEPS, WALKS), jax.device_get(starts)
        is_safe = np.arange(STEPS)[:, None] < random.integers(STEPS + 3, size=WALKS)
        walks = Walks(
            state=np.int32(1 + 15 * index + np.arange(15).reshape(shape)),
            observation=random.integers(cells_in_all, size=(*shape, 1, 1), dtype=np.uint8),
            move=random.integers(9, size=shape, dtype=np.uint8),
            score=np.float32(starts.score + (random.random(shape) < 0.05).cumsum(axis=0)),
            room=np.zeros(shape, np.int32),
            is_taken=is_safe,
            is_last=~is_safe,
            is_safe=is_safe,
        )
        cells, _ = learn(cells, Plan(starts=starts, actions=None, key=KEY), walks)
        yield starts, walks, cells, choose


def as_dict(cells):
    entries, seen = jax.device_get((cells.entries, cells.seen))
    used = np.flatnonzero(entries.length >= 0)
    table = {
        entries.observation[at].item(): {
            "state": entries.state[at],
            "score": entries.score[at],
            "route": entries.route[at, : entries.length[at]].tolist(),
            "seen": seen[at],
        }
        for at in used
    }
    assert len(table) == len(used)
    return table


def test_the_archive_is_that_of_go_explore_written_with_a_dict():
    table = {0: {"state": 0, "score": 0, "route": [], "seen": 0}}
    for starts, walks, cells, _ in rounds(32, 25, 20):
        changed = set()
        for walk in range(WALKS):
            for cell in {starts.observation[walk].item()} | {
                each.item() for each in walks.observation[walks.is_safe[:, walk], walk]
            }:
                table.setdefault(cell, {"score": -1, "route": [], "seen": 0})["seen"] += 1
        for step, walk in np.argwhere(walks.is_safe):
            route = [*starts.route[walk, : starts.length[walk]], *walks.move[: step + 1, walk]]
            old, score = (
                table[cell := walks.observation[step, walk].item()],
                walks.score[step, walk],
            )
            if (score, -len(route)) > (old["score"], -len(old["route"])):
                old.update(state=walks.state[step, walk], score=score, route=route)
                changed.add(cell)
        for cell in changed:
            table[cell]["seen"] = 0
        assert as_dict(cells) == table
    assert len({each["seen"] for each in table.values()}) > 3


def test_starts_are_drawn_by_one_over_the_root_of_times_seen_plus_one():
    *_, (_, _, cells, choose) = rounds(32, 25, 20)
    starts = jax.vmap(lambda key: choose(cells, key)[1].observation)(jax.random.split(KEY, 20_000))
    weights = np.array([(each["seen"] + 1.0) ** -0.5 for _, each in sorted(as_dict(cells).items())])
    shares = np.bincount(starts.ravel()) / starts.size
    assert shares == pytest.approx(weights / weights.sum(), abs=0.004)


def test_a_full_archive_gives_up_its_most_seen_cells():
    before, evicted = {}, 0
    for starts, walks, cells, _ in rounds(32, 25, 60):
        after = as_dict(cells)
        met = {*walks.observation[walks.is_safe].ravel().tolist(), *starts.observation.ravel()}
        kept = [after[cell]["seen"] for cell in before.keys() & after.keys() - met]
        for cell in before.keys() - after.keys() - met:
            assert before[cell]["seen"] >= max(kept)
            evicted += 1
        assert met - before.keys() <= after.keys()
        before = after
    assert evicted
