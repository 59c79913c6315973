"""The agents' learning in float64 NumPy, with loops, and with gradients derived by hand."""

from types import SimpleNamespace

import numpy as np


class Network:
    """A hidden layer of ReLUs, and then linear heads. `layers` is [W, b, W, b, ...]."""

    def __init__(self, params):
        params = params["params"]
        heads = [params[name] for name in sorted(params) if name != "Torso_0"]
        self.layers = [
            np.array(layer[part], np.float64)
            for layer in (params["Torso_0"]["Dense_0"], *heads)
            for part in ("kernel", "bias")
        ]

    def hidden(self, x):
        return np.maximum(x @ self.layers[0] + self.layers[1], 0)

    def __call__(self, x):
        return [
            self.hidden(x) @ w + b
            for w, b in zip(self.layers[2::2], self.layers[3::2], strict=True)
        ]

    def gradient(self, x, by_outputs):
        hidden = self.hidden(x)
        by_hidden = sum(w @ by for w, by in zip(self.layers[2::2], by_outputs, strict=True))
        by_hidden = by_hidden * (hidden > 0)
        of_heads = [part for by in by_outputs for part in (np.outer(hidden, by), by)]
        return [np.outer(x, by_hidden), by_hidden, *of_heads]


class Optimiser:
    def __init__(self, kind, epsilon, decay=None):
        self.kind, self.epsilon, self.decay = kind, epsilon, decay
        self.steps, self.means, self.squares = 0, {}, {}

    def step(self, network, gradients, rate, largest_norm=np.inf):
        gradients = [sum(parts) for parts in zip(*gradients, strict=True)]
        shrink = min(1, largest_norm / np.sqrt(sum((part**2).sum() for part in gradients)))
        first, second = (0.9, 0.999) if self.kind == "adam" else (self.decay, self.decay)
        self.steps += 1
        for at, g in enumerate(shrink * part for part in gradients):
            m = self.means[at] = first * self.means.get(at, 0) + (1 - first) * g
            v = self.squares[at] = second * self.squares.get(at, 0) + (1 - second) * g**2
            if self.kind == "adam":
                m, v = m / (1 - first**self.steps), v / (1 - second**self.steps)
                direction = m / (np.sqrt(v) + self.epsilon)
            elif self.kind == "centred":
                direction = g / np.sqrt(v - m**2 + self.epsilon)
            else:
                direction = g / (np.sqrt(v) + self.epsilon)
            network.layers[at] = network.layers[at] - rate * direction


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum()


def clip(reward):
    return min(max(reward, -1), 1)


def episode_return(history, step, reward_of, discount, after_truncation):
    """None unless the reset step that closes the episode has been played."""
    total, weight = 0, 1
    while (following := history.get((step.time + 1, step.env))) is not None:
        total, weight = total + weight * reward_of(step), weight * discount
        if not following.valid:
            return total + (0 if step.terminated else weight * after_truncation(following))
        step = following
    return None


def earned_so_far(history, step, discount):
    following = history.get((step.time + 1, step.env))
    later = earned_so_far(history, following, discount) if following and following.valid else 0
    return clip(step.reward) + discount * later


def advantage(history, step, end, reward_of, value_of, config, is_bonus):
    """Σ (γλ)ᵏ δ, to the end of the episode or of the rollout."""
    total, weight = 0, 1
    goes_on = is_bonus and config.bonus_across_episodes
    discount = (is_bonus and config.bonus_discount) or config.discount
    for time in range(step.time, end):
        step = history[time, step.env]
        later = 0 if step.terminated and not goes_on else value_of(step.next_x)
        total += weight * (step.valid * reward_of(step) + discount * later - value_of(step.x))
        weight *= discount * config.trace_decay
        if (step.terminated or step.truncated) and not goes_on:
            break
    return total


def policy_samples(network, history, steps, config):
    end = steps[-1].time + 1
    rewards = [lambda s: clip(s.reward), lambda s: clip(s.bonus)]
    rewards = rewards if config.bonus_head else [lambda s: clip(s.reward + s.bonus)]
    samples = []
    for step in steps:
        logits, values = network(step.x)
        step.value = values[0]
        advantages = [
            advantage(history, step, end, reward_of, lambda x, at=at: network(x)[1][at], config, at)
            for at, reward_of in enumerate(rewards)
        ]
        samples.append(
            SimpleNamespace(
                step=step,
                chance=softmax(logits)[step.action],
                advantage=sum(advantages),
                targets=values + advantages,
            )
        )
    return samples


def policy_gradients(network, samples, config, ratio_clip):
    """The loss, and its gradient by sample. With no `ratio_clip` it is A2C's."""
    loss, gradients, apart = 0, [], np.array([0, 1])
    if config.bonus_across_episodes:  # the bonus's value is then learnt on reset steps too
        for sample in samples:
            logits, values = network(sample.step.x)
            errors = apart * (values - sample.targets)
            loss += config.value_cost * errors @ errors / len(samples)
            by_values = 2 * config.value_cost * errors / len(samples)
            gradients.append(network.gradient(sample.step.x, [0 * logits, by_values]))
    samples = [sample for sample in samples if sample.step.valid]
    advantages = np.array([sample.advantage for sample in samples])
    if ratio_clip:
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    size = len(samples)
    for sample, a in zip(samples, advantages, strict=True):
        logits, values = network(sample.step.x)
        chances, action = softmax(logits), sample.step.action
        gain, slope = a * np.log(chances[action]), a
        if ratio_clip:
            ratio = chances[action] / sample.chance
            gain = min(ratio * a, np.clip(ratio, 1 - ratio_clip, 1 + ratio_clip) * a)
            slope = ratio * a if gain == ratio * a else 0
        entropy, errors = -chances @ np.log(chances), values - sample.targets
        errors = errors * (1 - apart) if config.bonus_across_episodes else errors
        loss += (-gain + config.value_cost * errors @ errors - config.entropy_cost * entropy) / size
        by_logits = -slope * (np.eye(len(logits))[action] - chances)
        by_logits += config.entropy_cost * chances * (np.log(chances) + entropy)
        by_values = 2 * config.value_cost * errors
        gradients.append(network.gradient(sample.step.x, [by_logits / size, by_values / size]))
    return loss, gradients


def imitation_gradients(network, history, steps, config):
    loss, gradients, weight = 0, [], config.imitation / config.imitation_batch
    for step in steps:
        earned = episode_return(
            history, step, lambda s: clip(s.reward), config.discount, lambda _: 0
        )
        earned = earned if config.imitation_waits else earned_so_far(history, step, config.discount)
        assert step.valid
        assert earned > max(step.value, 0), "it is not one to imitate"
        logits, values = network(step.x)
        chances, a = softmax(logits), max(earned - values[0], 0)
        loss += weight * (0.01 * a**2 - a * np.log(chances[step.action]))
        by_logits = -a * (np.eye(len(logits))[step.action] - chances)
        by_values = np.array([-0.02 * a, 0])
        gradients.append(network.gradient(step.x, [weight * by_logits, weight * by_values]))
    return loss, gradients


def q_gradients(network, target_network, history, steps, config):
    def reward_of(step):
        return clip(step.reward + step.bonus)

    steps = [step for step in steps if step.valid]
    loss, gradients = 0, []
    for step in steps:
        best = network(step.next_x)[0].argmax()
        later = 0 if step.terminated else target_network(step.next_x)[0][best]
        target = reward_of(step) + config.discount * later
        whole = episode_return(history, step, reward_of, config.discount, lambda s: s.value)
        if whole is not None:
            target = (1 - config.monte_carlo) * target + config.monte_carlo * whole
        (q,) = network(step.x)
        error = q[step.action] - target
        loss += (error**2 / 2 if abs(error) < 1 else abs(error) - 0.5) / len(steps)
        by_q = np.eye(len(q))[step.action] * clip(error) / len(steps)
        gradients.append(network.gradient(step.x, [by_q]))
    return loss, gradients
