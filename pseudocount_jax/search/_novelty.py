"""Search that a bonus guides: one archive for the whole search, and scouts that start afresh."""

import dataclasses
import functools

import jax
import jax.numpy as jnp

from pseudocount_jax._pytree import PyTree, pytree_dataclass, tree_where
from pseudocount_jax._settings import count, setting
from pseudocount_jax._turns import in_turn_on_cpu, most_of_any_seed
from pseudocount_jax.bonus import Bonus, Transition, TransitionBonus, from_step
from pseudocount_jax.bonus.sketch import hash_values
from pseudocount_jax.bonus.wrapping import check_bonus_type
from pseudocount_jax.errors import InputError
from pseudocount_jax.search import archive, ranking
from pseudocount_jax.search.archive import Archive
from pseudocount_jax.search.base import Entries, Method, Plan, WalkConfig, Walks, taken

# A fall looks novel, and is fatal some steps before the life is lost.
_FATAL_STEPS = 6
# So that a game which scores all the time leaves the first scout time to look around.
_LEAST_ROUNDS = 8
_SCOUT_SHARE = 8


@dataclasses.dataclass(frozen=True, kw_only=True)
class NoveltyConfig(WalkConfig):
    """The settings of `by_novelty`."""

    scouts: int = setting(2, count(0, 64), "further copies of the bonus, which start afresh")
    scout_rounds: int = setting(256, count(), "the rounds after which a scout starts afresh")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.archive_size < (least := 4 * self.num_walks):
            raise InputError(
                f"archive_size (--archive-size) must be at least {least}, which is four for each"
                f" walk of a round, not {self.archive_size}."
            )

    @property
    def num_walks(self) -> int:
        return self.walks * (1 + self.scouts)


@pytree_dataclass
class Scout:
    archive: Archive
    root_score: jax.Array  # of the state that it started from
    lives: jax.Array  # int32, how often it has started


@pytree_dataclass
class NoveltyState:
    archive: Archive
    scouts: Scout | None  # [scouts, ...]


def by_novelty(bonus: Bonus, config: NoveltyConfig | None = None) -> Method:
    """Returns to the states that `bonus` pays most for, and keeps those that it finds new.

    One copy of the bonus learns every walk, and ranks the main archive. A scout is another copy
    with a small archive of its own. It starts from one state of the main archive, knowing nothing,
    so it walks again through places that were familiar before, say, a key was picked up. The first
    scout moves to each new best score, and the others try the lower scores.

    Args:
        bonus: any bonus. Only the order and the ratios of its rewards matter, so β does not.
        config: the sizes of the walks and archives, and the scouts.
    """
    check_bonus_type(bonus)
    config = config or NoveltyConfig()
    own_size = max(config.archive_size // _SCOUT_SHARE, 4 * config.walks)

    def scout_at(key: jax.Array, root: Entries, item: PyTree, lives: jax.Array) -> Scout:
        own = archive.opened(bonus, key, root, item, own_size, config.walks)
        return Scout(archive=own, root_score=root.score[0], lives=lives)

    def init(key: jax.Array, start: Entries, action: jax.Array) -> NoveltyState:
        keys = jax.random.split(key, 1 + config.scouts)
        item = archive.items_for(bonus, Transition(start.observation, action, start.observation))
        main = archive.opened(bonus, keys[0], start, item, config.archive_size, config.num_walks)
        if not config.scouts:
            return NoveltyState(archive=main, scouts=None)
        # In turn, as vmapped QR decompositions can deadlock.
        scouts = jax.lax.map(lambda key: scout_at(key, start, item, jnp.int32(0)), keys[1:])
        return NoveltyState(archive=main, scouts=scouts)

    def moved(scout: Scout, leads: jax.Array, key: jax.Array, main: Archive) -> Scout:
        entries, age = main.slots.entries, scout.archive.rounds
        best = jnp.where(entries.is_used, entries.score, -jnp.inf).max()
        is_behind = leads & (best > scout.root_score) & (age >= _LEAST_ROUNDS)
        is_due = is_behind | (age >= config.scout_rounds)

        def move(_: jax.Array, scout: Scout) -> Scout:
            # The key depends on the loop's state, so that XLA lifts none of this out of it.
            root_key, bonus_key = jax.random.split(jax.random.fold_in(key, scout.lives))
            root = taken(main.slots, _draw_root(main, root_key, leads, is_behind))
            fresh = in_turn_on_cpu(scout_at)(bonus_key, root.entries, root.item, scout.lives + 1)
            # By leaves, as a flax TrainState holds functions that differ from one init to the next.
            leaves = tree_where(is_due, jax.tree.leaves(fresh), jax.tree.leaves(scout))
            return jax.tree.unflatten(jax.tree.structure(scout), leaves)

        # A `cond` or a bare `where` would copy the bonus's tables in every round.
        return jax.lax.fori_loop(0, most_of_any_seed(jnp.int32(is_due)), move, scout)

    def choose(state: NoveltyState, key: jax.Array) -> tuple[NoveltyState, Entries, PyTree]:
        keys = jax.random.split(key, (1 + config.scouts, 2))
        main, starts = archive.choose(state.archive, keys[0, 0], config.walks)
        if state.scouts is None:
            return NoveltyState(archive=main, scouts=None), starts, None

        def of_scout(scout: Scout, leads: jax.Array, keys: jax.Array) -> tuple[Scout, Entries]:
            scout = moved(scout, leads, keys[0], main)
            own, starts = archive.choose(scout.archive, keys[1], config.walks)
            return dataclasses.replace(scout, archive=own), starts

        scouts, theirs = jax.vmap(of_scout)(state.scouts, jnp.arange(config.scouts) == 0, keys[1:])
        starts = jax.tree.map(lambda *parts: jnp.concatenate([parts[0], *parts[1]]), starts, theirs)
        return NoveltyState(archive=main, scouts=scouts), starts, scouts.lives

    def learn(state: NoveltyState, plan: Plan, walks: Walks) -> tuple[NoveltyState, jax.Array]:
        main, is_sound = archive.learn(bonus, state.archive, plan, walks)
        if state.scouts is None:
            return NoveltyState(archive=main, scouts=None), is_sound

        def of_scout(scout: Scout, lives: jax.Array, columns: jax.Array) -> tuple[Scout, jax.Array]:
            own = _part_of(plan, walks, columns, is_wanted=scout.lives == lives)
            learnt, is_sound = archive.learn(bonus, scout.archive, *own)
            return dataclasses.replace(scout, archive=learnt), is_sound

        columns = jnp.arange(config.walks, config.num_walks).reshape(config.scouts, config.walks)
        scouts, are_sound = jax.vmap(of_scout)(state.scouts, plan.note, columns)
        return NoveltyState(archive=main, scouts=scouts), is_sound & are_sound.all()

    return Method(init, choose, learn, config.num_walks, config, _FATAL_STEPS)


def _draw_root(main: Archive, key: jax.Array, leads: jax.Array, wants_best: jax.Array) -> jax.Array:
    """A slot [1]: first a score, and then a state of that score by its rank."""
    level_key, rank_key = jax.random.split(key)
    order = main.order
    is_used = main.slots.entries.is_used[order]
    level, within = ranking.levels(main.slots.entries.score[order], is_used)
    draw = functools.partial(ranking.draw_ranks, size=len(order), draws=1)
    num_levels = jnp.where(is_used, level, 0).max() + 1
    high = jnp.where(wants_best, 0, draw(level_key, available=num_levels))
    wanted = jnp.where(leads, high, jax.random.randint(level_key, (1,), 0, num_levels))
    rank = draw(rank_key, available=(level == wanted).sum())
    return order[jnp.argmax((level == wanted) & (within == rank))][None]


def _part_of(
    plan: Plan, walks: Walks, columns: jax.Array, is_wanted: jax.Array
) -> tuple[Plan, Walks]:
    """An emulator's walks come back a round late, by when their scout may have moved."""
    own = taken(walks, slice(None), columns)
    return (
        dataclasses.replace(
            plan, starts=taken(plan.starts, columns), actions=plan.actions[:, columns]
        ),
        dataclasses.replace(
            own, is_taken=own.is_taken & is_wanted, is_safe=own.is_safe & is_wanted
        ),
    )


def random_novelty() -> TransitionBonus:
    """A baseline: each observation has a fixed random novelty in [0, 1], and nothing is learnt."""

    def step(salt: jax.Array, steps: Transition, mask: jax.Array, first: jax.Array) -> tuple:
        hashes = hash_values(steps.next_observation.reshape(len(mask), -1), salt)
        return salt, hashes[:, 0].astype(jnp.float32) / 2.0**32, {}

    return from_step(lambda key, *_: jax.random.bits(key, (1,), jnp.uint32), step)
