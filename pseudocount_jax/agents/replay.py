"""A replay memory. It stays on the device, holds each frame once, and keeps returns."""

import dataclasses

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from pseudocount_jax._common.numerics import saturating_add
from pseudocount_jax._common.pytree import pytree_dataclass
from pseudocount_jax._xla.turns import most_of_any_seed
from pseudocount_jax.agents.rollout import ScoredPlay
from pseudocount_jax.envs import Environment

# Returns are worked out for this many rows at a time.
_BLOCK = 64


@pytree_dataclass
class Experience:
    """One step of N environments, reset steps included: they hold an episode's last frame."""

    frame: jax.Array  # [N, ...], the newest frame of the observation acted on
    action: jax.Array  # [N] int32
    reward: jax.Array  # [N] float32, as learnt from
    terminated: jax.Array  # [N] bool
    valid: jax.Array  # [N] bool, false on a reset step
    game_reward: jax.Array | None = None  # [N] without the bonus, where that is worked out again


@pytree_dataclass
class Replay:
    """A ring of rows, with a column for each environment."""

    steps: Experience  # [rows, N, ...]
    age: jax.Array  # [rows, N] int32, earlier steps of the same episode
    returns: jax.Array  # [rows, N] float32, discounted; meaningless until the episode has ended
    open_rows: jax.Array  # [N] int32, the rows so far of the episode under way
    cursor: jax.Array  # [] int32, the row to be written next
    size: jax.Array  # [] int32, the rows in use


@pytree_dataclass
class ReplayBatch:
    """[B] transitions. Those not `valid` are reset steps, which the loss leaves out."""

    observation: jax.Array  # [B, ..., stack]
    action: jax.Array
    reward: jax.Array
    terminated: jax.Array
    next_observation: jax.Array
    episode_return: jax.Array  # discounted, from here to the episode's end; NaN until it has ended
    valid: jax.Array
    game_reward: jax.Array | None = None


def empty_replay(
    rows: int, num_envs: int, frame_shape: tuple[int, ...], frame_dtype: DTypeLike = jnp.uint8
) -> Replay:
    def table(dtype: DTypeLike, *shape: int) -> jax.Array:
        return jnp.zeros((rows, num_envs, *shape), dtype)

    return Replay(
        steps=Experience(
            frame=table(frame_dtype, *frame_shape),
            action=table(jnp.int32),
            reward=table(jnp.float32),
            terminated=table(bool),
            valid=table(bool),
        ),
        age=table(jnp.int32),
        returns=table(jnp.float32),
        open_rows=jnp.zeros(num_envs, jnp.int32),
        cursor=jnp.zeros((), jnp.int32),
        size=jnp.zeros((), jnp.int32),
    )


def stack_of(env: Environment) -> int:
    """Any observation but frames is kept as a stack of one."""
    return env.observation_shape[-1] if env.has_frames else 1


def empty_replay_for(env: Environment, size: int) -> Replay:
    frame_shape = env.observation_shape[:-1] if env.has_frames else env.observation_shape
    return empty_replay(size // env.num_envs, env.num_envs, frame_shape, env.observation_dtype)


def experience_of(
    env: Environment, rollout: ScoredPlay, reward: jax.Array, terminated: jax.Array
) -> Experience:
    return Experience(
        frame=rollout.observation[..., -1] if env.has_frames else rollout.observation,
        action=rollout.action.astype(jnp.int32),
        reward=reward,
        terminated=terminated,
        valid=rollout.valid,
    )


def add(replay: Replay, steps: Experience, values: jax.Array, discount: float) -> Replay:
    """Writes [T, N] steps, and the returns of the episodes that end in them.

    Its cost does not grow with the replay. `values` [T, N] are the agent's estimates for the
    observations acted on. On the reset step after a truncation, that stands in for the rewards
    that were cut off.
    """
    rows, count = len(replay.age), len(values)
    time = jnp.arange(count, dtype=jnp.int32)[:, None]
    last_reset = jax.lax.cummax(jnp.where(steps.valid, -1, time), axis=0)
    carried_on = saturating_add(replay.open_rows[None], time + 1)
    open_rows = jnp.where(last_reset < 0, carried_on, time - last_reset)
    ages = jnp.concatenate([replay.open_rows[None], open_rows[:-1]])
    places = (replay.cursor + time[-rows:, 0]) % rows

    def written(table: jax.Array, new: jax.Array) -> jax.Array:
        return table.at[places].set(new[-rows:], unique_indices=True)

    # From the new cursor, back to the start of the oldest episode that has just ended.
    reach = jnp.where(last_reset[-1] < 0, 0, saturating_add(replay.open_rows, count))
    replay = Replay(
        steps=jax.tree.map(written, replay.steps, steps),
        age=written(replay.age, ages),
        returns=written(replay.returns, values),
        open_rows=open_rows[-1],
        cursor=(replay.cursor + count) % rows,
        size=jnp.minimum(replay.size + count, rows),
    )
    return dataclasses.replace(replay, returns=_returns(replay, jnp.minimum(reach, rows), discount))


def with_returns_so_far(replay: Replay, discount: float) -> Replay:
    """Credits the steps of each episode under way with what has followed them."""
    reach = jnp.minimum(replay.open_rows, len(replay.age))
    return dataclasses.replace(replay, returns=_returns(replay, reach, discount))


def _returns(replay: Replay, reach: jax.Array, discount: float) -> jax.Array:
    """Works G = r + γG′ back from the cursor, for `reach` [N] rows. A reset step keeps its G."""
    rows, steps = len(replay.age), replay.steps
    size = min(_BLOCK, rows)

    def chain(later: tuple, step: tuple) -> tuple[jax.Array, jax.Array]:
        (later_sum, later_decay), (earned, decay) = later, step
        # Not a plain product: 0 × NaN would spoil the episode before.
        return earned + jnp.where(decay > 0, decay * later_sum, 0), decay * later_decay

    def block(index: jax.Array, carry: tuple) -> tuple[jax.Array, jax.Array]:
        returns, later = carry
        back = index * size + 1 + jnp.arange(size, dtype=jnp.int32)
        places = (replay.cursor - back) % rows
        old, valid = returns[places], steps.valid[places]
        decay = jnp.where(valid & ~steps.terminated[places], jnp.float32(discount), 0)
        own = jax.lax.associative_scan(chain, (jnp.where(valid, steps.reward[places], old), decay))
        new, _ = chain((later[None], 0), own)
        kept = jnp.where(back[:, None] <= reach[None], new, old)
        return returns.at[places].set(kept, unique_indices=True), new[-1]

    blocks = most_of_any_seed((reach.max() + size - 1) // size)
    return jax.lax.fori_loop(0, blocks, block, (replay.returns, jnp.zeros(len(reach), "f4")))[0]


def sample(replay: Replay, key: jax.Array, batch_size: int, stack: int) -> ReplayBatch:
    """Draws uniformly from the rows whose own frames and next frame are all in the ring."""
    num_envs = replay.age.shape[1]
    row_key, env_key = jax.random.split(key)
    back = jax.random.randint(row_key, (batch_size,), 2, _oldest(replay, stack) + 1, jnp.int32)
    env = jax.random.randint(env_key, (batch_size,), 0, num_envs, jnp.int32)
    return jax.vmap(lambda back, env: _transition(replay, back, env, stack))(back, env)


def whole_steps(replay: Replay, stack: int, *, only_ended: bool) -> jax.Array:
    """[rows, N] the transitions whose observation is in the ring, of any episode or ended ones."""
    rows = len(replay.age)
    back = ((replay.cursor - 1 - jnp.arange(rows)) % rows + 1)[:, None]
    is_whole = replay.steps.valid & (back <= _oldest(replay, stack))
    return is_whole & (back > replay.open_rows[None]) if only_ended else is_whole


def frames_at(replay: Replay, row: jax.Array, env: jax.Array, stack: int) -> jax.Array:
    """[..., stack + 1] the observation acted on, and then the next frame."""
    # An episode's first frame fills the stack before it, as it does in the environment.
    offsets = jnp.maximum(jnp.arange(1 - stack, 2), -replay.age[row, env])
    return jnp.moveaxis(replay.steps.frame[(row + offsets) % len(replay.age), env], 0, -1)


def _oldest(replay: Replay, stack: int) -> jax.Array:
    """How many rows back the last whole observation is."""
    return jnp.minimum(replay.size, len(replay.age) - (stack - 1))


def _transition(replay: Replay, back: jax.Array, env: jax.Array, stack: int) -> ReplayBatch:
    """The transition `back` rows before the cursor."""
    rows, steps = len(replay.age), replay.steps
    row = (replay.cursor - back) % rows
    frames = frames_at(replay, row, env, stack)
    return ReplayBatch(
        observation=frames[..., :-1],
        action=steps.action[row, env],
        reward=steps.reward[row, env],
        terminated=steps.terminated[row, env],
        next_observation=frames[..., 1:],
        episode_return=jnp.where(back > replay.open_rows[env], replay.returns[row, env], jnp.nan),
        valid=steps.valid[row, env],
        game_reward=None if steps.game_reward is None else steps.game_reward[row, env],
    )
