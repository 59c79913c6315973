"""Search that a bonus guides, with a second archive that shares walks among scenes and scores."""

import dataclasses
from typing import Annotated

import jax
import jax.numpy as jnp

from pseudocount_jax._common.pytree import pytree_dataclass
from pseudocount_jax._common.readers import count
from pseudocount_jax.bonus import Bonus, Transition, TransitionBonus, from_step
from pseudocount_jax.bonus.sketch import hash_values
from pseudocount_jax.bonus.wrapping import check_bonus_type
from pseudocount_jax.errors import InputError
from pseudocount_jax.search import archive, place_archive
from pseudocount_jax.search.archive import Archive
from pseudocount_jax.search.base import Entries, Method, Plan, WalkConfig, Walks
from pseudocount_jax.search.place_archive import Picture, PlaceArchive


@dataclasses.dataclass(frozen=True, kw_only=True)
class NoveltyConfig(WalkConfig):
    """The settings of `by_novelty`.

    Attributes:
        place_walks: further walks in a round, shared among scenes and scores.
    """

    place_walks: Annotated[int, count(0, 4096)] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.archive_size < (least := 4 * self.num_walks):
            raise InputError(
                f"`archive_size` must be at least {least}, which is four for each"
                f" walk of a round, not {self.archive_size}."
            )

    @property
    def num_walks(self) -> int:
        return self.walks + self.place_walks


@pytree_dataclass
class NoveltyState:
    archive: Archive
    by_place: PlaceArchive | None


def by_novelty(
    bonus: Bonus, config: NoveltyConfig | None = None, *, picture: Picture | None = None
) -> Method:
    """Returns to the states that `bonus` pays most for, and keeps those that it finds new.

    Picking up a key hardly changes the screen, yet it makes the way back worth walking again. So
    `place_walks` adds a second archive. A place is a scene at one score, and has a small density
    model of its own. These walks start in the places that have had few, from the states with the
    highest prediction gain there. Both archives learn from all walks.

    Args:
        bonus: any bonus. Only the order and the ratios of its rewards matter, so β does not.
        config: the sizes of the walks and archives.
        picture: for `place_walks`, from one observation to a uint8 grey frame, such as an
            environment's `picture`.
    """
    check_bonus_type(bonus)
    config = config or NoveltyConfig()
    if config.place_walks and not callable(picture):
        raise InputError("place_walks need to see the screen. Give picture=env.picture.")
    shown = picture if config.place_walks else None

    def init(key: jax.Array, start: Entries, action: jax.Array) -> NoveltyState:
        item = archive.items_for(bonus, Transition(start.observation, action, start.observation))
        return NoveltyState(
            archive=archive.opened(bonus, key, start, item, config.archive_size, config.num_walks),
            by_place=place_archive.opened(shown, start, config.archive_size) if shown else None,
        )

    def choose(state: NoveltyState, key: jax.Array) -> tuple[NoveltyState, Entries]:
        key, place_key = jax.random.split(key)
        main, starts = archive.choose(state.archive, key, config.walks)
        if (by_place := state.by_place) is not None:
            by_place, more = place_archive.choose(by_place, place_key, config.place_walks)
            starts = jax.tree.map(lambda *parts: jnp.concatenate(parts), starts, more)
        return NoveltyState(archive=main, by_place=by_place), starts

    def learn(state: NoveltyState, plan: Plan, walks: Walks) -> tuple[NoveltyState, jax.Array]:
        main, is_sound = archive.learn(bonus, state.archive, plan, walks)
        if (by_place := state.by_place) is not None and shown:
            by_place = place_archive.learn(shown, by_place, plan, walks)
        return NoveltyState(archive=main, by_place=by_place), is_sound

    return Method(init, choose, learn, config.num_walks, config)


def random_novelty() -> TransitionBonus:
    """A baseline: each observation has a fixed random novelty in [0, 1], and nothing is learnt."""

    def step(salt: jax.Array, steps: Transition, mask: jax.Array, first: jax.Array) -> tuple:
        hashes = hash_values(steps.next_observation.reshape(len(mask), -1), salt)
        return salt, hashes[:, 0].astype(jnp.float32) / 2.0**32, {}

    return from_step(lambda key, *_: jax.random.bits(key, (1,), jnp.uint32), step)
