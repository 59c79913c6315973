"""Our bonuses, with a detail of their authors' code in place of ours."""

import types
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

import pseudocount_jax as pc
from pseudocount_jax.envs import Environment
from pseudocount_jax.parts.implied import whole_episode

_FOR_GRIDS: dict[str, Any] = {"beta": 0.03, "normalise": True, "batch_size": 256, "count_by": "key"}


class _Convolutions(nn.Module):
    @nn.compact
    def __call__(self, views: jax.Array) -> jax.Array:
        for planes in (32, 32, 128):
            views = nn.elu(nn.Conv(planes, (3, 3), 2, padding=1)(views))
        return views.reshape(len(views), -1)


def convolutional_ride(env: Environment) -> pc.bonus.Bonus:
    options = {"num_actions": env.num_actions, "memory_size": whole_episode(env)}
    return pc.bonus.ride(encoder=_Convolutions(), **options, **_FOR_GRIDS)


def noveld_on_one_trunk(env: Environment) -> pc.bonus.Bonus:
    """The predictor and the target are heads on the same fixed random features."""
    trunk, head = nn.Dense(128), nn.Sequential([nn.Dense(128), nn.relu, nn.Dense(64)])
    fixed = trunk.init(jax.random.key(0), jnp.zeros((1, *env.observation_shape)).reshape(1, -1))

    def features(views: jax.Array) -> jax.Array:
        return nn.elu(trunk.apply(fixed, views.reshape(len(views), -1)))

    encoder = types.SimpleNamespace(
        init=lambda key, views: head.init(key, features(views)),
        apply=lambda params, views: head.apply(params, features(views)),
    )
    return pc.bonus.noveld(encoder=encoder, memory_size=whole_episode(env), **_FOR_GRIDS)


def centred_coin_flip(env: Environment, *, beta: float = 0.05) -> pc.bonus.Bonus:
    """Less the mean of its rewards so far."""
    flips = pc.bonus.coin_flip(beta, encoder=pc.bonus.Encoder(layout="stack_last"))

    def start(key: jax.Array, example: pc.bonus.Transition, num_envs: int) -> tuple:
        return flips.init(key, example.observation), jnp.zeros(2)

    def step(state: tuple, steps: pc.bonus.Transition, mask: jax.Array, first: Any) -> tuple:
        inner, reward, _ = flips.update(state[0], steps.next_observation, mask)
        total, count = sums = state[1] + jnp.array([reward.sum(), mask.sum()])
        return (inner, sums), reward - total / jnp.maximum(count, 1), {}

    return pc.bonus.from_step(start, step)
