"""MiniGrid's MultiRoom in JAX. EnvPool's draws layouts of which most cannot be solved."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from pseudocount_jax.envs.base import Environment
from pseudocount_jax.envs.cells import MINIGRID_CELLS
from pseudocount_jax.envs.from_functions import from_functions
from pseudocount_jax.envs.multiroom_layouts import HEADINGS, SIDE, Rooms, draw_rooms

STEPS_A_ROOM = 20
LEFT, RIGHT, FORWARD, DROP, TOGGLE = 0, 1, 2, 4, 5
_NUM_ACTIONS, _VIEW, _COLOURS = 7, 7, 6

# A cell of the grid is an index into MiniGrid's (object, colour, state).
UNSEEN, FLOOR, WALL, GOAL = range(4)
BALL, CLOSED_DOOR, OPEN_DOOR = range(4, 4 + 3 * _COLOURS, _COLOURS)
CELLS = np.array(
    [(0, 0, 0), (1, 0, 0), (2, 5, 0), (8, 1, 0)]
    + [(kind, hue, state) for kind, state in ((6, 0), (4, 1), (4, 0)) for hue in range(_COLOURS)],
    np.uint8,
)
_PAINT = np.array(
    [(255, 0, 0), (0, 255, 0), (0, 0, 255), (112, 39, 195), (255, 255, 0), (160,) * 3]
)
_SCREEN = np.vstack([(0, 0, 0), (0, 0, 0), (90, 90, 90), (0, 255, 0), _PAINT, _PAINT, _PAINT // 3])


class World(NamedTuple):
    grid: jax.Array  # [x, y] uint8
    place: jax.Array  # x and y
    heading: jax.Array  # an index into HEADINGS
    steps: jax.Array


def multiroom(
    rooms: int, largest: int, has_tv: bool, num_envs: int, limit: int | None
) -> Environment:
    """A chain of `rooms`, each at most `largest` cells wide with its walls."""
    limit = limit or STEPS_A_ROOM * rooms

    def reset(key: jax.Array) -> tuple[World, jax.Array]:
        rooms_key, key = jax.random.split(key)
        world = furnished(key, layout := draw_rooms(rooms_key, rooms, largest))
        world = with_tv(jax.random.fold_in(key, 3), world, layout) if has_tv else world
        return world, MINIGRID_CELLS.one_hot(view_of(world))

    def step(key: jax.Array, world: World, action: jax.Array) -> tuple:
        world = moved(switched(key, world, action) if has_tv else world, action)
        has_arrived = world.grid[tuple(world.place)] == GOAL
        reward = has_arrived * (1 - 0.9 * world.steps / limit)
        return world, MINIGRID_CELLS.one_hot(view_of(world)), reward, has_arrived

    return from_functions(
        reset,
        step,
        num_envs,
        num_actions=_NUM_ACTIONS,
        max_episode_steps=limit,
        draw=_screen,
        position=lambda world: world.place[::-1],
        count_key=whole_grid,
        picture=MINIGRID_CELLS.picture,
        picture_levels=MINIGRID_CELLS.levels,
        slow_reset=True,
    )


def furnished(key: jax.Array, rooms: Rooms) -> World:
    """The agent is in the first room and the goal in the last. No door is like the one before."""
    place_key, colour_key, heading_key = jax.random.split(key, 3)
    cells = np.moveaxis(np.indices((SIDE, SIDE), np.int32), 0, -1)[:, :, None]
    low, high = rooms.corner[None, None], (rooms.corner + rooms.size - 1)[None, None]
    is_within = ((cells >= low) & (cells <= high)).all(axis=-1)
    is_wall = (is_within & ((cells == low) | (cells == high)).any(axis=-1)).any(axis=-1)
    doors = rooms.door[1:]
    fewest = (np.arange(len(doors)) > 0).astype(np.int32)
    colours = jax.random.randint(colour_key, fewest.shape, fewest, _COLOURS, jnp.int32).cumsum()
    ends = np.array([0, len(doors)])
    inside = jax.random.randint(place_key, (2, 2), 1, rooms.size[ends] - 1, jnp.int32)
    start, goal = rooms.corner[ends] + inside
    grid = jnp.where(is_wall, WALL, FLOOR).at[tuple(goal)].set(GOAL)
    grid = grid.at[tuple(doors.T)].set(CLOSED_DOOR + colours % _COLOURS, unique_indices=True)
    heading = jax.random.randint(heading_key, (), 0, len(HEADINGS), jnp.int32)
    return World(grid.astype(jnp.uint8), start, heading, jnp.int32(0))


def with_tv(key: jax.Array, world: World, rooms: Rooms) -> World:
    """RIDE's noisy TV is a ball in the first room. Ours is fixed there, and blocks no door."""
    cells = np.moveaxis(np.indices((SIDE, SIDE), np.int32), 0, -1)
    low, high, door, agent = (
        each[None, None]
        for each in (
            rooms.corner[0],
            rooms.corner[0] + rooms.size[0] - 1,
            rooms.door[1],
            world.place,
        )
    )
    is_inside = ((cells > low) & (cells < high)).all(axis=-1)
    is_free = is_inside & (abs(cells - door).sum(axis=-1) > 1) & (cells != agent).any(axis=-1)
    place_key, colour_key = jax.random.split(key)
    place = jax.random.choice(place_key, SIDE**2, p=jnp.float32(is_free.ravel()))
    return world._replace(grid=world.grid.at[jnp.divmod(place, SIDE)].set(_any_ball(colour_key)))


def switched(key: jax.Array, world: World, action: jax.Array) -> World:
    """Dropping, which does nothing else here, gives the ball a random colour."""
    is_switched = (action == DROP) & _is_ball(world.grid)
    return world._replace(grid=jnp.where(is_switched, _any_ball(key), world.grid))


def _any_ball(key: jax.Array) -> jax.Array:
    return jax.random.randint(key, (), BALL, CLOSED_DOOR, jnp.int32).astype(jnp.uint8)


def whole_grid(world: World) -> jax.Array:
    """With the agent's place and heading, four cells to a word, which is quicker to hash."""
    agent = jnp.append(world.place, world.heading).astype(jnp.uint8)
    cells = jnp.concatenate([world.grid.ravel(), agent])
    return jax.lax.bitcast_convert_type(cells.reshape(-1, 4), jnp.uint32)


def moved(world: World, action: jax.Array) -> World:
    ahead = world.place + jnp.asarray(HEADINGS)[world.heading]
    cell = world.grid[tuple(ahead)]
    toggled = jnp.where(cell >= OPEN_DOOR, cell - _COLOURS, cell + _COLOURS)
    is_toggled = (action == TOGGLE) & (cell >= CLOSED_DOOR)
    turn = (action == RIGHT).astype(jnp.int32) - (action == LEFT)
    return World(
        grid=world.grid.at[tuple(ahead)].set(jnp.where(is_toggled, toggled, cell)),
        place=jnp.where((action == FORWARD) & _is_clear(cell), ahead, world.place),
        heading=(world.heading + turn) % len(HEADINGS),
        steps=world.steps + 1,
    )


def view_of(world: World) -> jax.Array:
    """[across, ahead, 3], with the agent in the middle of the last column."""
    forward, right = (jnp.asarray(HEADINGS)[(world.heading + turn) % 4] for turn in (0, 1))
    across, back = np.indices((_VIEW, _VIEW), np.int32)
    x, y = (
        world.place[axis] + (across - _VIEW // 2) * right[axis] + (_VIEW - 1 - back) * forward[axis]
        for axis in (0, 1)
    )
    is_inside = (x >= 0) & (x < SIDE) & (y >= 0) & (y < SIDE)
    cells = jnp.where(is_inside, world.grid[x.clip(0, SIDE - 1), y.clip(0, SIDE - 1)], WALL)
    cells = cells.at[_VIEW // 2, -1].set(FLOOR)
    is_visible = _is_visible(_is_clear(cells) | _is_ball(cells))
    return jnp.asarray(CELLS)[jnp.where(is_visible, cells, UNSEEN)]


def _is_ball(cell: jax.Array) -> jax.Array:
    return (cell >= BALL) & (cell < CLOSED_DOOR)


def _is_clear(cell: jax.Array) -> jax.Array:
    """To walk on, and to see through."""
    return (cell == FLOOR) | (cell == GOAL) | (cell >= OPEN_DOOR)


def _is_visible(is_clear: jax.Array) -> jax.Array:
    """Light spreads sideways along a row through clear cells, and from those to the three ahead."""
    bits = 1 << np.arange(_VIEW, dtype=np.int32)[:, None]

    def light(lit: jax.Array, clear: jax.Array) -> tuple[jax.Array, jax.Array]:
        for _ in range(_VIEW - 1):
            lit |= (lit & clear) << 1 | (lit & clear) >> 1
        passed = lit & clear
        return passed | passed << 1 | passed >> 1, lit

    clear_rows = (is_clear * bits).sum(axis=0, dtype=jnp.int32)
    _, rows = jax.lax.scan(light, jnp.int32(1 << _VIEW // 2), clear_rows, reverse=True)
    return rows[None] & bits != 0


def _screen(world: World) -> np.ndarray:
    """The agent is white, and red on the side that it faces."""
    screen = _SCREEN[np.asarray(world.grid).T].astype(np.uint8).repeat(3, axis=0).repeat(3, axis=1)
    centre = 3 * np.asarray(world.place) + 1
    x, y = centre
    screen[y - 1 : y + 2, x - 1 : x + 2] = 255
    screen[tuple(centre + HEADINGS[int(world.heading)])[::-1]] = _PAINT[0]
    return screen.repeat(3, axis=0).repeat(3, axis=1)
