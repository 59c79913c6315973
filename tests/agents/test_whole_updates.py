"""Each agent's steps against tests/agents/plain.py, which is told only the random draws."""

import copy
import itertools
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.agents import imitation, policy_updates, replay
from tests.agents import plain

ENVS, STEPS, ROLLOUTS, SKIP = 3, 4, 6, 4
RANDOM = np.random.default_rng(0)
# Row t is what the environments show after t steps.
SHOWN = RANDOM.normal(size=(STEPS * ROLLOUTS + 1, ENVS, 5)).astype(np.float32)
REWARDS = RANDOM.choice([0, 0.5, 3, -0.4], SHOWN.shape[:2])
FIRST = np.arange(len(SHOWN))[:, None] % np.array([[3, 5, 7]]) == 0
LAST = np.roll(FIRST, -1, axis=0) & ~FIRST
TERMINATED = LAST & (RANDOM.random(LAST.shape) < 0.5)
SHARED = {"network": "mlp", "rollout_steps": STEPS, "discount": 0.8, "optimiser_epsilon": 1e-3}


def show(time, actions):
    first = jnp.asarray(FIRST)[time]
    return time, pc.envs.TimeStep(
        observation=jnp.asarray(SHOWN)[time],
        reward=jnp.where(first, 0, jnp.asarray(REWARDS)[time] + 0.1 * actions),
        terminated=jnp.asarray(TERMINATED)[time],
        truncated=jnp.asarray(LAST & ~TERMINATED)[time],
        first=first,
        room=jnp.zeros(ENVS, int),
    )


ENV = pc.envs.Environment(
    reset=lambda key: show(jnp.int32(0), 0),
    step=lambda time, actions: show(time + 1, actions),
    num_envs=ENVS,
    num_actions=3,
    observation_shape=(5,),
    has_frames=False,
    max_episode_steps=7,
    frames_per_step=SKIP,
)


def pay_by_age(ages, rollout, mask, *, first):
    """Half of an observation's first number, and a tenth of the steps since `first`."""

    def step(ages, row):
        seen, mask, first = row
        ages = jnp.where(first, 0, ages) + mask
        return ages, jnp.where(mask, seen[:, 0] / 2 + ages / 10, 0)

    return *jax.lax.scan(step, ages, (rollout, mask, first)), None


BONUS = pc.bonus.Bonus(lambda key, x, num_envs: jnp.zeros(num_envs), None, None, pay_by_age)


def spy_on(monkeypatch, module, name):
    """The list of what that function returns, as the compiled program calls it."""
    function, results = getattr(module, name), []

    def spying(*args):
        result = function(*args)
        jax.debug.callback(lambda seen: results.append(jax.device_get(seen)), result, ordered=True)
        return result

    monkeypatch.setattr(module, name, spying)
    return results


def follow(agent):
    """Yields the plain network, the history so far, the new steps, and our loss for them."""
    state, act, learn = agent.init(jax.random.key(0)), jax.jit(agent.act), jax.jit(agent.learn)
    network, history = plain.Network(state.params), {}
    start = copy.deepcopy(network)
    for rollout in range(ROLLOUTS):
        state, played = act(state)
        state, metrics = learn(state, played)
        jax.effects_barrier()
        for row, env in np.ndindex(STEPS, ENVS):
            time, action = rollout * STEPS + row, int(played.action[row, env])
            history[time, env] = SimpleNamespace(
                time=time,
                env=env,
                x=SHOWN[time, env].astype(float),
                next_x=SHOWN[time + 1, env].astype(float),
                action=action,
                reward=REWARDS[time + 1, env] + 0.1 * action,
                bonus=SHOWN[time + 1, env, 0] / 2 + (time + 1) % (3, 5, 7)[env] / 10,
                terminated=TERMINATED[time + 1, env],
                truncated=LAST[time + 1, env] and not TERMINATED[time + 1, env],
                valid=not FIRST[time + 1, env],
            )
        yield network, history, list(history.values())[-STEPS * ENVS :], metrics
        for got, expected in zip(plain.Network(state.params).layers, network.layers, strict=True):
            np.testing.assert_allclose(got, expected, atol=3e-5)
    assert all(abs(a - b).max() > 1e-2 for a, b in zip(start.layers, network.layers, strict=True))


def steps_at(history, observations):
    by_first_number = {np.float32(step.x[0]): step for step in history.values()}
    return [by_first_number[observation.ravel()[0]] for observation in observations]


AS_ON_ATARI = {"bonus_discount": 0.6, "bonus_across_episodes": True, "imitation_waits": False}


@pytest.mark.parametrize(
    ("name", "extras", "more_settings"),
    [
        *((name, extras, {}) for name in ("ppo", "a2c") for extras in (False, True)),
        ("ppo", True, AS_ON_ATARI),
    ],
)
def test_ppo_and_a2c(name, extras, more_settings, monkeypatch):
    """The extras are a bonus head and imitation."""
    settings = SHARED | {"learning_rate": 0.01, "anneal_frames": SKIP * 70, "entropy_cost": 0.1}
    settings |= more_settings
    settings |= {"bonus_head": extras, "imitation": 0.7 * extras, "imitation_batch": 4}
    settings |= {"imitation_steps": 100, "trace_decay": 0.7, "max_grad_norm": 2}
    if name == "ppo":
        config = pc.agents.PPOConfig(**settings, epochs=2, minibatches=2, ratio_clip=0.05)
        agent, optimiser = pc.agents.ppo(config, ENV, BONUS), plain.Optimiser("adam", 1e-3)
    else:
        config = pc.agents.A2CConfig(**settings, rmsprop_decay=0.9)
        agent, optimiser = pc.agents.a2c(config, ENV, BONUS), plain.Optimiser("rmsprop", 1e-3, 0.9)
    orders = spy_on(monkeypatch, policy_updates, "shuffled_rows")
    drawn = spy_on(monkeypatch, imitation, "draw")
    frames = imitated = 0
    for network, history, steps, metrics in follow(agent):
        samples, losses = plain.policy_samples(network, history, steps, config), []
        annealing = 1 - frames / config.anneal_frames
        for update, rows in enumerate(orders[-1] if name == "ppo" else [range(len(steps))]):
            ratio_clip = 0.05 * annealing if name == "ppo" else None
            chosen = [samples[row] for row in rows]
            loss, gradients = plain.policy_gradients(network, chosen, config, ratio_clip)
            if extras:
                examples = steps_at(history, drawn[-1].observation[update][drawn[-1].valid[update]])
                more_loss, more = plain.imitation_gradients(network, history, examples, config)
                loss, gradients, imitated = loss + more_loss, gradients + more, imitated + len(more)
            optimiser.step(network, gradients, 0.01 * annealing, largest_norm=2)
            losses.append(loss)
        assert metrics.losses["loss"] == pytest.approx(np.mean(losses), abs=1e-4)
        frames += SKIP * sum(step.valid for step in steps)
    assert (imitated > 10) == extras


@pytest.mark.parametrize("kind", ["adam", "rmsprop"])
def test_dqn(kind, monkeypatch):
    config = pc.agents.DQNConfig(
        **SHARED, optimiser=kind, learning_rate=0.02, batch_size=8, update_every=4, replay_size=45,
        learning_starts=12, target_every=24, monte_carlo=0.3,
    )  # fmt: skip
    optimiser = plain.Optimiser("adam" if kind == "adam" else "centred", 1e-3, 0.95)
    batches = spy_on(monkeypatch, replay, "sample")
    target_network, before = None, 0
    for network, history, steps, metrics in follow(pc.agents.dqn(config, ENV, BONUS)):
        target_network = target_network or copy.deepcopy(network)
        for step in steps:
            step.value = network(step.x)[0].max()
        after, losses = before + sum(step.valid for step in steps), []
        for batch in itertools.islice(batches[-3:], (after >= 12) * (after // 4 - before // 4)):
            chosen = steps_at(history, batch.observation)
            loss, gradients = plain.q_gradients(network, target_network, history, chosen, config)
            optimiser.step(network, gradients, 0.02)
            losses.append(loss)
        assert metrics.learnt == bool(losses)
        assert not losses or metrics.losses["loss"] == pytest.approx(np.mean(losses), abs=1e-4)
        if after // 24 > before // 24:
            target_network = copy.deepcopy(network)
        before = after
