import chex
import jax
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.agents.policy_updates import shuffled_rows
from pseudocount_jax.parts.agents import AGENTS
from pseudocount_jax.runs.training.compiled import starter, stepper
from pseudocount_jax.runs.training.config import configure


@pytest.mark.parametrize("name", AGENTS)
def test_steps_trace_once_and_a_vmapped_seed_is_that_seed_alone(name):
    _, agent = configure(agent=name, num_envs=4, max_episode_steps=7).build(range(2))
    chex.clear_trace_counter()
    step_both = jax.jit(jax.vmap(chex.assert_max_traces(agent.step, n=1)), donate_argnums=0)
    step_one = jax.jit(agent.step)
    both, one = starter(agent)(np.arange(2)), jax.jit(agent.init)(jax.random.key(1))
    for _ in range(3):
        (both, of_both), (one, of_one) = step_both(both), step_one(one)
    assert sorted(of_one.losses) == sorted(agent.loss_names)
    assert not np.array_equal(of_both.bonus[0], of_both.bonus[1])
    second = jax.tree.map(lambda leaf: leaf[1], (both.params, of_both))
    chex.assert_trees_all_close(second, (one.params, of_one), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name != "a2c")) for name in AGENTS]
)
@pytest.mark.usefixtures("optimised")
def test_an_atari_step_copies_no_table_and_fits_its_estimate(name):
    pytest.importorskip("envpool")
    _, agent = configure(agent=name, env="Freeway", num_envs=8).build(range(2))
    states = jax.eval_shape(starter(agent), np.arange(2))
    compiled = stepper(agent, 2).lower(states, 2).compile()
    workspace = compiled.memory_analysis().temp_size_in_bytes / 2
    assert agent.workspace_bytes / 4 < workspace < agent.workspace_bytes


@pytest.mark.slow
@pytest.mark.parametrize("env", ["maze", "MsPacman"])
@pytest.mark.parametrize("name", AGENTS)
@pytest.mark.usefixtures("optimised")
def test_a_seed_among_eight_is_that_seed_alone_to_the_bit(name, env):
    early = {"learning_starts": 100, "replay_size": 2000} if name == "dqn" else {}
    config = configure(agent=name, env=env, num_envs=4, **early)

    def seed_five(seeds):
        _, agent = config.build(seeds)
        states, metrics = stepper(agent, 6)(starter(agent)(np.array(seeds)), 6)
        parts = (states.params, metrics.log, metrics.bonus), metrics.losses
        return jax.tree.map(lambda leaf: leaf[seeds.index(5)], parts)

    (among, losses_among), (alone, losses_alone) = seed_five(range(8)), seed_five(range(5, 6))
    chex.assert_trees_all_equal(among, alone)
    chex.assert_trees_all_close(losses_among, losses_alone, rtol=1e-6)  # means, for the log only


def test_seeds_are_stepped_by_callback_too():
    pytest.importorskip("envpool")
    env = pc.envs.atari(
        "Pong", 2, pc.envs.AtariConfig(frame_size=8), seeds=[0, 1], use_callback=True
    )
    agent = pc.agents.a2c(pc.agents.A2CConfig(network="mlp"), env, pc.bonus.none())
    _, metrics = stepper(agent, 3)(starter(agent)(np.arange(2)), 2)
    assert metrics.log.length[:, :, -1, 0].tolist() == [[5, 10, 0]] * 2


def test_each_epoch_has_every_row_once():
    first, second = np.asarray(shuffled_rows(jax.random.key(0), 12, 2, 3)).reshape(2, 12)
    assert sorted(first) == sorted(second) == list(range(12))
    assert first.tolist() != second.tolist()


def test_uneven_minibatches_are_refused():
    with pytest.raises(pc.InputError, match="`minibatches`"):
        pc.agents.ppo(pc.agents.PPOConfig(minibatches=7), pc.envs.maze(3), pc.bonus.none())


def test_actions_are_drawn_with_the_policys_probabilities():
    config = pc.agents.A2CConfig(network="mlp", rollout_steps=1)
    agent = pc.agents.a2c(config, pc.envs.maze(4000), pc.bonus.none())
    state, chances = jax.jit(agent.init)(jax.random.key(0)), [0.1, 0.2, 0.3, 0.4]
    head = state.params["params"]["Dense_0"]
    head.update(kernel=0 * head["kernel"], bias=np.log(chances, dtype=np.float32))
    trained = agent.policy(state.params, state.key, state.actor.observation)
    for actions in (agent.act(state)[1].action[0], trained):
        np.testing.assert_allclose(np.bincount(actions) / 4000, chances, atol=0.03)
