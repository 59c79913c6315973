"""Self-imitation (Oh et al. 2018): repeats the steps that led to more score than was expected.

An on-policy agent sees a rare reward for one rollout, which is too little to learn the way to it.
"""

import dataclasses

import jax
import jax.numpy as jnp

from pseudocount_jax._common.pytree import PyTree, pytree_dataclass, tree_where
from pseudocount_jax.agents import replay as replays
from pseudocount_jax.agents.distributions import log_prob_of
from pseudocount_jax.agents.policy_config import OnPolicyConfig
from pseudocount_jax.agents.rollout import ScoredPlay, clipped, game_reward
from pseudocount_jax.envs import Environment
from pseudocount_jax.errors import InputError

# Small, so that the value stays that of the policy, and not of its best luck.
_VALUE_COST = 0.01
_SHARE_OF_OTHERS = 0.25
_ARCHIVED_IN_A_ROLLOUT = 4


@pytree_dataclass
class Examples:
    """[B] steps to imitate."""

    observation: jax.Array
    action: jax.Array
    earned: jax.Array  # the discounted game reward that followed
    valid: jax.Array  # false if the memory had nothing to imitate


@pytree_dataclass
class KeptExamples:
    """A ring that turns only while there is something to imitate."""

    examples: Examples
    cursor: jax.Array  # [] int32, the place to be written next


@pytree_dataclass
class ImitationBuffer:
    replay: replays.Replay  # of the game's reward alone
    expected: jax.Array  # [rows, N] the game's value, when each action was taken
    archive: KeptExamples | None = None


def checked_batch(config: OnPolicyConfig, env: Environment) -> int:
    """The examples in each update."""
    if not config.imitation:
        return 0
    if config.recurrent or not env.has_plain_actions:
        raise InputError(
            "Imitation replays single steps of discrete actions, so it goes with neither"
            " `recurrent` nor continuous actions, nor multi-discrete ones. Give `imitation=0`."
        )
    if not config.bonus_head:
        raise InputError(
            "Imitation needs the value of the game's reward alone. Add `bonus_head=True`, or give"
            " `imitation=0`."
        )
    if env.demonstration and config.normalise_rewards:
        raise InputError(
            "A route is imitated by its raw rewards. Leave out `normalise_rewards`, or give"
            " `imitation=0`."
        )
    if config.imitation_steps < (
        least := (config.rollout_steps + replays.stack_of(env)) * env.num_envs
    ):
        raise InputError(
            f"`imitation_steps` {config.imitation_steps} cannot hold a rollout of {env.num_envs}"
            f" environments. Raise it to at least {least}."
        )
    return config.imitation_batch


def empty_memory(config: OnPolicyConfig, env: Environment) -> ImitationBuffer:
    replay = replays.empty_replay_for(env, config.imitation_steps)
    size = config.imitation_archive
    nothing = Examples(
        observation=jnp.zeros((size, *env.observation_shape), env.observation_dtype),
        action=jnp.zeros(size, jnp.int32),
        earned=jnp.zeros(size, jnp.float32),
        valid=jnp.zeros(size, bool),
    )
    archive = KeptExamples(examples=nothing, cursor=jnp.zeros((), jnp.int32)) if size else None
    return ImitationBuffer(replay=replay, expected=jnp.zeros_like(replay.returns), archive=archive)


def remember(
    config: OnPolicyConfig, env: Environment, memory: ImitationBuffer, rollout: ScoredPlay
) -> ImitationBuffer:
    reward = clipped(config, game_reward(config, rollout.outcome.reward))
    steps = replays.experience_of(env, rollout, reward, rollout.outcome.terminated)
    rows = (memory.replay.cursor + jnp.arange(len(reward))) % len(memory.expected)
    # A truncated episode is credited only with what it earned.
    replay = replays.add(memory.replay, steps, jnp.zeros_like(reward), config.discount)
    if not config.imitation_waits:
        replay = replays.with_returns_so_far(replay, config.discount)
    expected = memory.expected.at[rows].set(rollout.extras.values.reward, unique_indices=True)
    return dataclasses.replace(memory, replay=replay, expected=expected)


def draw(
    config: OnPolicyConfig,
    env: Environment,
    memory: ImitationBuffer,
    key: jax.Array,
    shape: tuple[int, ...],
) -> Examples:
    """Steps, by how far their return passed both 0 and the value expected."""
    replay = memory.replay
    stack = replays.stack_of(env)
    excess = jnp.maximum(replay.returns - jnp.maximum(memory.expected, 0), 0)
    usable = replays.whole_steps(replay, stack, only_ended=config.imitation_waits)
    priority = jnp.where(usable, excess, 0)
    chosen = jax.random.choice(key, priority.size, shape, p=priority.ravel())
    row, column = jnp.divmod(chosen, env.num_envs)
    observation = jax.vmap(lambda row, env: replays.frames_at(replay, row, env, stack)[..., :-1])(
        row.ravel(), column.ravel()
    )
    return Examples(
        observation=observation.reshape(*shape, *env.observation_shape),
        action=replay.steps.action[row, column],
        earned=replay.returns[row, column],
        valid=priority[row, column] > 0,
    )


def with_archived(
    memory: ImitationBuffer, examples: Examples, key: jax.Array
) -> tuple[ImitationBuffer, Examples]:
    """Archives a few `examples`. Archived steps replace a quarter, and any that are not valid.

    An agent that strays from a reward for longer than the replay lasts would else lose it for good.
    """
    if memory.archive is None:
        return memory, examples
    kept, cursor = memory.archive.examples, memory.archive.cursor
    size = len(kept.valid)
    new = jax.tree.map(lambda leaf: leaf[0, : min(size, _ARCHIVED_IN_A_ROLLOUT)], examples)
    places = jnp.where(new.valid, (cursor + jnp.cumsum(new.valid) - 1) % size, size)
    kept = jax.tree.map(lambda old, leaf: old.at[places].set(leaf, mode="drop"), kept, new)
    archive = KeptExamples(examples=kept, cursor=(cursor + new.valid.sum(dtype=jnp.int32)) % size)
    place_key, share_key = jax.random.split(key)
    chosen = jax.random.randint(place_key, examples.valid.shape, 0, kept.valid.sum())
    others = jax.tree.map(lambda leaf: leaf[chosen], kept)
    return dataclasses.replace(memory, archive=archive), _mixed(examples, others, share_key)


def with_demonstration(
    config: OnPolicyConfig, env: Environment, state: PyTree, examples: Examples, key: jax.Array
) -> Examples:
    """A route's steps take the place of a quarter of `examples`, and of any that are not valid.

    A policy that has grown sure of a wrong action would otherwise never see the right one.
    """
    if (shown := env.demonstration) is None:
        return examples

    def add(later: jax.Array, reward: jax.Array) -> tuple[jax.Array, jax.Array]:
        return (earned := reward + config.discount * later), earned

    rewards = clipped(config, jnp.asarray(shown.rewards))
    _, earned = jax.lax.scan(add, jnp.float32(0), rewards, reverse=True)
    step_key, share_key = jax.random.split(key)
    focus = shown.focus(state) if shown.focus else jnp.zeros(len(rewards), jnp.float32)
    steps = jax.random.choice(step_key, len(rewards), examples.valid.shape, p=jax.nn.softmax(focus))
    theirs = Examples(
        observation=shown.observe(steps),
        action=jnp.asarray(shown.actions, examples.action.dtype)[steps],
        earned=earned[steps],
        valid=jnp.ones_like(examples.valid),
    )
    return _mixed(examples, theirs, share_key)


def _mixed(examples: Examples, others: Examples, key: jax.Array) -> Examples:
    is_other = jax.random.uniform(key, examples.valid.shape) < _SHARE_OF_OTHERS
    return tree_where(is_other | ~examples.valid, others, examples)


def imitation_loss(logits: jax.Array, values: jax.Array, examples: Examples) -> jax.Array:
    """The mean of −A log π(a) + 0.01A², for A = max(earned − value, 0)."""
    advantage = jnp.where(examples.valid, jnp.maximum(examples.earned - values, 0), 0)
    gain = log_prob_of(logits, examples.action) * jax.lax.stop_gradient(advantage)
    return (_VALUE_COST * advantage**2 - gain).mean()
