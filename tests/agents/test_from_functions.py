import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import pseudocount_jax as pc
from pseudocount_jax.agents.pqn import pqn_loss, q_lambda_targets
from pseudocount_jax.agents.rollout import example_transition
from pseudocount_jax.errors import RunWarning
from tests.agents.scripted import scripted_env, tenth_of_the_observation
from tests.agents.tabular import corridor, tabular

KEY, NONE = jax.random.key(0), pc.bonus.none()


def test_learn_is_given_each_field_as_it_happened_and_a_memory_starts_afresh():
    env, given = scripted_env([0, 5, 0, -2, 0, 1], terminated_at=[2], truncated_at=[4]), []

    def act(state, key, seen, hidden):
        return seen.ravel() % 2, {"seen": seen.ravel()}, hidden + 1

    def learn(state, key, rollout):
        jax.debug.callback(given.append, rollout)
        return state + 1, {"paid": rollout.reward.sum()}

    agent = pc.agents.from_functions(
        env, tenth_of_the_observation(), lambda *_: 0, act, learn, rollout_steps=6, hidden_size=1
    )
    state, metrics = jax.block_until_ready(agent.step(agent.init(KEY)))
    (rollout,) = jax.tree.map(lambda leaf: leaf.ravel().tolist(), given)
    assert (state.params, metrics.losses) == (1, {"paid": 4})
    assert rollout.mask == [True, True, False, True, False, True]
    assert rollout.observation == [0, 1, 3, 3, 5, 5]  # no step spans two episodes
    assert rollout.next_observation == [1, 2, 3, 4, 5, 6]
    assert (rollout.extras["seen"], rollout.action) == ([0, 1, 2, 3, 4, 5], [0, 1, 0, 1, 0, 1])
    assert rollout.reward == [0, 5, 0, -2, 0, 1]
    assert_allclose(rollout.bonus, [0.1, 0.2, 0, 0.4, 0, 0.6], 1e-6)
    assert (np.argmax(rollout.terminated), np.argmax(rollout.truncated)) == (1, 3)
    assert rollout.hidden == [0, 1, 2, 0, 1, 0]


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"init": lambda key: 0}, r"init must be a function init\(key, observation\)"),
        ({"init": lambda *_: "zero"}, "state that init returns may hold only arrays"),
        ({"act": lambda *_: jnp.zeros(3, int)}, r"act must return \(actions, extras\)"),
        ({"act": lambda *_: (jnp.zeros((3, 1), int), None)}, r"act returns must have shape \[3\]"),
        ({"act": lambda *_: (jnp.zeros(3), None)}, "act returns must be int32, not float32"),
        ({"act": lambda *_: (jnp.zeros(3, int), {"q": 1.0})}, r"extras\['q'\] is \[\]"),
        ({"learn": lambda state, *_: state}, r"learn must return \(state, logs\)"),
        ({"learn": lambda state, *_: (state + 0.5, {})}, "learn returns must keep its shapes"),
        ({"learn": lambda state, _, r: (state, {"r": r.reward})}, r"'r' has shape \[16, 3\]"),
    ],
)
def test_what_is_wrong_is_named_with_its_function(wrong, message):
    right = {"init": lambda *_: 0, "act": lambda *_: (jnp.zeros(3, int), None)}
    functions = right | {"learn": lambda state, *_: (state, {})} | wrong

    def step():
        agent = pc.agents.from_functions(corridor(3), NONE, **functions)
        return agent.step(agent.init(KEY))

    with pytest.raises(pc.InputError, match=message):
        jax.eval_shape(step)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("range", "within their range"),
        ("nan", "no NaN"),
        ("mask", "mask is false must teach nothing"),
        ("truncation", "treats it as terminated"),
    ],
)
def test_check_agent_finds_the_usual_mistakes(fault, message):
    with pytest.raises(AssertionError, match=message):
        pc.testing.check_agent(tabular(corridor(3), NONE, fault=fault))


def test_check_agent_warns_of_a_bonus_that_is_ignored():
    with pytest.warns(RunWarning, match="ignores rollout.bonus"):
        pc.testing.check_agent(tabular(corridor(3), NONE, fault="bonus"))


@pytest.mark.filterwarnings("error")
def test_check_agent_passes_a_table_and_a_replay_that_only_stores_reset_steps():
    pc.testing.check_agent(tabular(corridor(3), NONE))

    def store(_, key, rollout):
        return (rollout.reward + rollout.bonus, rollout.terminated), {}

    empty = jnp.zeros((16, 3)), jnp.zeros((16, 3), bool)
    functions = lambda *_: empty, lambda *_: (jnp.ones(3, int), None), store
    pc.testing.check_agent(pc.agents.from_functions(corridor(3), NONE, *functions))


def test_q_lambda_by_hand():
    def column(*values):
        return jnp.array(values)[:, None]

    # Two steps to a truncation, its reset step, a step that terminates, its reset, and two more.
    rollout = pc.agents.Rollout(
        observation=None,
        action=None,
        next_observation=None,
        reward=column(1.0, 0, 0, 4, 0, 0, 2),
        bonus=column(0.0, 2, 0, 0, 0, 1, 0),
        terminated=column(0, 0, 0, 1, 0, 0, 0) > 0,
        truncated=column(0, 1, 0, 0, 0, 0, 0) > 0,
        mask=column(1, 1, 0, 1, 0, 1, 1) > 0,
        extras={"value": column(9.0, 8, 20, 7, 50, 6, 4)},
    )
    config = pc.agents.PQNConfig(discount=0.5, trace_decay=0.25, reward_clip=0)
    targets = q_lambda_targets(config, rollout, jnp.array([12.0]))[rollout.mask]
    # 2 + 20/2 = 12 and 1 + (¾·8 + ¼·12)/2; 4; then 2 + 12/2 = 8 and 1 + (¾·4 + ¼·8)/2.
    assert_allclose(targets, [5.5, 12, 4, 3.5, 8])
    q, mask = jnp.array([[1.0, 2], [3, 4], [5, 6]]), jnp.array([True, False, True])
    loss, parts = pqn_loss(q, jnp.array([1, 0, 0]), jnp.array([4.0, 99, 1]), mask)
    assert (loss, parts["q_value"]) == ((2 + 8) / 2, 3.5)


def test_a_whole_update_of_pqn_is_radams_first_step_down_the_clipped_gradient():
    import flax.linen as nn

    class Plain(nn.Module):
        def __call__(self, seen):
            return seen.reshape(len(seen), 1) + 1.0

    env = scripted_env([1, 0, 0, 3], terminated_at=[2])
    settings = {"rollout_steps": 4, "epochs": 1, "minibatches": 1, "learning_rate": 0.1}
    config = pc.agents.PQNConfig(**settings, max_grad_norm=0.5, reward_clip=2, epsilon_steps=6)
    agent = pc.agents.pqn(config, env, tenth_of_the_observation(), network=Plain())
    state, played = jax.jit(agent.act)(start := jax.jit(agent.init)(KEY))
    state, metrics = jax.jit(agent.learn)(state, played)

    weights = np.float64(start.params.params["params"]["Dense_0"]["kernel"][0])
    x, actions = np.array([1.0, 2, 4]), np.ravel(played.action)[[0, 1, 3]]
    second, best = 0.2, weights.max()
    targets = [1.1 + 0.99 * (0.35 * 2 * best + 0.65 * second), second, 2 + 0.99 * 5 * best]
    errors = weights[actions] * x - targets
    gradient = np.array([[*np.bincount(actions, errors * by, 2)] for by in (x, 1)]) / 3
    assert np.linalg.norm(gradient) > 0.5
    # RAdam's first steps are plain momentum.
    step = -0.1 * 0.5 * gradient / np.linalg.norm(gradient)
    head = state.params.params["params"]["Dense_0"]
    assert_allclose(
        [head["kernel"][0], head["bias"]], step + np.stack([weights, 0 * weights]), 1e-5
    )
    assert_allclose(metrics.losses["loss"], (errors**2).mean() / 2, 1e-5)
    assert (state.params.num_steps, state.params.spare_transitions) == (0, 3)


def test_pqn_puts_a_layer_norm_after_every_hidden_layer():
    agent = pc.agents.pqn(pc.agents.PQNConfig(network="a3c"), pc.envs.atari("Pong", 2), NONE)
    layers = jax.eval_shape(agent.init, KEY).params.params["params"]["Torso_0"]
    assert sum(name.startswith("LayerNorm") for name in layers) == 3


@pytest.mark.parametrize(
    ("name", "fields"), [("ppo", "log_prob"), ("dqn", "q"), ("pqn", "q")], ids=lambda each: each
)
def test_our_agents_tell_the_bonus_the_outcome_and_what_they_thought(name, fields):
    def step(total, steps, mask, first):
        assert set(steps.extras) == {"value", "features", fields}
        assert steps.extras["features"].shape == (1, 128)
        return total, steps.reward + 10 * steps.terminated, {"value": steps.extras["value"]}

    bonus = pc.bonus.from_step(lambda key, example, num_envs: example.extras["value"], step)
    sizes = {"update_every": 4, "batch_size": 2} if name == "dqn" else {"minibatches": 1}
    config = getattr(pc.agents, f"{name.upper()}Config")(network="mlp", rollout_steps=4, **sizes)
    env = scripted_env([1, 2, 0, 3], terminated_at=[2])
    agent = getattr(pc.agents, name)(config, env, bonus)
    _, metrics = jax.jit(lambda key: agent.step(agent.init(key)))(KEY)
    assert metrics.bonus.ravel().tolist() == [1, 12, 0, 3]
    params, seen = agent.init(KEY).params, jnp.ones((1, 1, 1, 1), jnp.uint8)
    wanted = agent.extras(params, KEY, seen, None)["value"]
    assert_allclose(metrics.bonus_scalars["value"][1], wanted, 1e-5)


def test_dqn_can_learn_from_the_bonus_as_it_is_when_a_step_is_sampled():
    def step(seen, steps, mask, first):  # 1 for the first eight steps, and then 0
        return seen + mask.sum(), jnp.float32(seen < 8) * mask, None

    def loss(**settings):
        sizes = {"update_every": 8, "batch_size": 2, "learning_starts": 3, "replay_size": 16}
        config = pc.agents.DQNConfig(network="mlp", discount=0, monte_carlo=0, **sizes, **settings)
        agent = pc.agents.dqn(
            config, scripted_env([0.25] * 8), pc.bonus.from_step(lambda *_: 0, step)
        )
        return jax.jit(lambda key: agent.step(agent.init(key))[1].losses["loss"])(KEY)

    # Q starts near 0, and the loss is half the squared target.
    assert_allclose([loss(), loss(bonus_at_replay=True)], [1 / 2, 0.25**2 / 2], atol=2e-3)


def test_dqn_refuses_to_ask_an_episodic_bonus_later_though_a_batch_is_as_large_as_its_envs():
    config = pc.agents.DQNConfig(network="mlp", bonus_at_replay=True)
    agent = pc.agents.dqn(config, corridor(32), pc.bonus.first_visit())
    with pytest.raises(pc.InputError, match=r"cannot be asked later.*Leave out `bonus_at_replay`"):
        jax.eval_shape(agent.init, KEY)


def combination(num_envs):
    """One step, which pays a half for each of two dials that is set right."""

    def step(key, state, action):
        return state, jnp.ones(1), (action == jnp.array([2, 1])).mean(), True

    return pc.envs.from_functions(
        lambda key: (0, jnp.ones(1)), step, num_envs, num_actions=(4, 2), max_episode_steps=1
    )


def test_ppo_learns_multi_discrete_actions_from_an_even_start():
    config = pc.agents.PPOConfig(network="mlp", learning_rate=0.01, ratio_clip=0.2, rollout_steps=8)
    agent = pc.agents.ppo(config, combination(16), NONE)
    run = jax.jit(lambda key: jax.lax.scan(lambda s, _: agent.step(s), agent.init(key), length=15))
    state, metrics = run(KEY)
    assert np.isfinite(metrics.log.score).all()  # so the second dial was never set to 2 or 3
    assert_allclose(metrics.losses["entropy"][0], np.log(4 * 2), atol=0.1)
    assert (agent.policy(state.params, KEY, jnp.ones((20, 1))) == np.array([[2, 1]])).mean() > 0.9


def test_a_multi_discrete_action_is_checked_part_by_part():
    env = combination(2)
    state, _ = env.reset(KEY)
    assert example_transition(env, jnp.ones(1)).action.shape == (2,)
    rewards = jax.jit(env.step)(state, jnp.array([[3, 1], [1, 2]]))[1].reward
    assert_allclose(rewards, [0.5, np.nan])
    with pytest.raises(pc.InputError, match="from 0 to 1; found 2"):
        env.step(state, np.array([[3, 1], [1, 2]]))
    with pytest.raises(pc.InputError, match=r"PQN needs discrete actions.*multi-discrete"):
        pc.agents.pqn(pc.agents.PQNConfig(), env, NONE)
