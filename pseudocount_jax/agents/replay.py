"""A replay memory. It stays on the device, holds each frame once, and keeps returns."""

import dataclasses

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from pseudocount_jax._numerics import saturating_add
from pseudocount_jax._pytree import pytree_dataclass
from pseudocount_jax.agents.rollout import Rollout
from pseudocount_jax.envs import Environment


@pytree_dataclass
class Experience:
    """One step of N environments, reset steps included: they hold an episode's last frame."""

    frame: jax.Array  # [N, ...], the newest frame of the observation acted on
    action: jax.Array  # [N] int32
    reward: jax.Array  # [N] float32, as learnt from
    terminated: jax.Array  # [N] bool
    valid: jax.Array  # [N] bool, false on a reset step


@pytree_dataclass
class Replay:
    """A ring of rows, with a column for each environment."""

    steps: Experience  # [rows, N, ...]
    age: jax.Array  # [rows, N] int32, earlier steps of the same episode
    returns: jax.Array  # [rows, N] float32, discounted, as far as the episode has been played
    next_discount: jax.Array  # [rows, N] float32, of the next reward in that; 0 once it is whole
    open_rows: jax.Array  # [N] int32, the rows so far of the episode under way
    cursor: jax.Array  # [] int32, the row to be written next
    size: jax.Array  # [] int32, the rows in use


@pytree_dataclass
class Transitions:
    """[B] transitions. Those not `valid` are reset steps, which the loss leaves out."""

    observation: jax.Array  # [B, ..., stack]
    action: jax.Array
    reward: jax.Array
    terminated: jax.Array
    next_observation: jax.Array
    episode_return: jax.Array  # discounted, from here to the episode's end; NaN until it has ended
    valid: jax.Array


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
        next_discount=table(jnp.float32),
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
    env: Environment, rollout: Rollout, reward: jax.Array, terminated: jax.Array
) -> Experience:
    """[T, N], to be added a row at a time."""
    return Experience(
        frame=rollout.observation[..., -1] if env.has_frames else rollout.observation,
        action=rollout.action.astype(jnp.int32),
        reward=reward,
        terminated=terminated,
        valid=rollout.valid,
    )


def add(replay: Replay, step: Experience, value: jax.Array, discount: float) -> Replay:
    """Writes one row, and extends the returns of the episodes under way.

    `value` [N] is the agent's estimate for the observation acted on. On the reset step after a
    truncation, it stands in for the rewards that were cut off.
    """
    rows = len(replay.age)
    is_new = (jnp.arange(rows) == replay.cursor)[:, None]
    weight = jnp.where(is_new, 1, replay.next_discount)
    earned = jnp.where(step.valid, step.reward, value)
    decay = jnp.where(step.valid & ~step.terminated, discount, 0)
    # Not a plain product: 0 × NaN would erase the returns of the episodes that have ended.
    gained = jnp.where(weight > 0, weight * earned[None], 0)
    return dataclasses.replace(
        replay,
        steps=jax.tree.map(lambda table, row: table.at[replay.cursor].set(row), replay.steps, step),
        age=replay.age.at[replay.cursor].set(replay.open_rows),
        returns=jnp.where(is_new, 0, replay.returns) + gained,
        next_discount=weight * decay[None],
        open_rows=jnp.where(step.valid, saturating_add(replay.open_rows, 1), 0),
        cursor=(replay.cursor + 1) % rows,
        size=jnp.minimum(replay.size + 1, rows),
    )


def add_rollout(replay: Replay, steps: Experience, values: jax.Array, discount: float) -> Replay:
    """`add` for each row of [T, N]."""
    return jax.lax.scan(
        lambda replay, row: (add(replay, *row, discount), None), replay, (steps, values)
    )[0]


def sample(replay: Replay, key: jax.Array, batch_size: int, stack: int) -> Transitions:
    """Draws uniformly from the rows whose own frames and next frame are all in the ring."""
    num_envs = replay.age.shape[1]
    row_key, env_key = jax.random.split(key)
    back = jax.random.randint(row_key, (batch_size,), 2, _oldest(replay, stack) + 1, jnp.int32)
    env = jax.random.randint(env_key, (batch_size,), 0, num_envs, jnp.int32)
    return jax.vmap(lambda back, env: _transition(replay, back, env, stack))(back, env)


def with_known_return(replay: Replay, stack: int) -> jax.Array:
    """[rows, N] the transitions whose episode has ended, and whose frames are all in the ring."""
    rows = len(replay.age)
    back = ((replay.cursor - 1 - jnp.arange(rows)) % rows + 1)[:, None]
    return replay.steps.valid & (back <= _oldest(replay, stack)) & (back > replay.open_rows[None])


def frames_at(replay: Replay, row: jax.Array, env: jax.Array, stack: int) -> jax.Array:
    """[..., stack + 1] the observation acted on, and then the next frame."""
    # An episode's first frame fills the stack before it, as it does in the environment.
    offsets = jnp.maximum(jnp.arange(1 - stack, 2), -replay.age[row, env])
    return jnp.moveaxis(replay.steps.frame[(row + offsets) % len(replay.age), env], 0, -1)


def _oldest(replay: Replay, stack: int) -> jax.Array:
    """How many rows back the last whole observation is."""
    return jnp.minimum(replay.size, len(replay.age) - (stack - 1))


def _transition(replay: Replay, back: jax.Array, env: jax.Array, stack: int) -> Transitions:
    """The transition `back` rows before the cursor."""
    rows, steps = len(replay.age), replay.steps
    row = (replay.cursor - back) % rows
    frames = frames_at(replay, row, env, stack)
    return Transitions(
        observation=frames[..., :-1],
        action=steps.action[row, env],
        reward=steps.reward[row, env],
        terminated=steps.terminated[row, env],
        next_observation=frames[..., 1:],
        episode_return=jnp.where(back > replay.open_rows[env], replay.returns[row, env], jnp.nan),
        valid=steps.valid[row, env],
    )
