"""The learned bonuses in float64, an item at a time, with gradients by finite differences.

The encoder is one linear layer. Only the first weights are taken from the bonus under test.
"""

import jax
import numpy as np


def as_float64(tree):
    return jax.tree.map(lambda leaf: np.array(leaf, np.float64), tree)


def through(layers, x):
    for layer in layers[:-1]:
        x = np.maximum(x @ layer.weights + layer.bias, 0)
    return x @ layers[-1].weights + layers[-1].bias


class Adam:
    def __init__(self, params, rate):
        self.params, self.rate, self.steps = as_float64(params), rate, 0
        self.first = self.second = 0

    def step(self, loss):
        """`loss()` reads `self.params`, which this changes in place."""
        places = [
            (leaf, at) for leaf in jax.tree.leaves(self.params) for at in np.ndindex(leaf.shape)
        ]
        gradient = np.zeros(len(places))
        for index, (leaf, at) in enumerate(places):
            kept = leaf[at]
            leaf[at] = kept + 1e-6
            above = loss()
            leaf[at] = kept - 1e-6
            gradient[index], leaf[at] = (above - loss()) / 2e-6, kept
        gradient *= min(1, 40 / np.linalg.norm(gradient))
        self.steps += 1
        self.first = 0.9 * self.first + 0.1 * gradient
        self.second = 0.999 * self.second + 0.001 * gradient**2
        size = np.sqrt(self.second / (1 - 0.999**self.steps)) + 1e-8
        for (leaf, at), change in zip(
            places, self.first / (1 - 0.9**self.steps) / size, strict=True
        ):
            leaf[at] -= self.rate * change


def standardised(x, seen):
    mean, variance = (np.mean(seen, axis=0), np.var(seen, axis=0)) if seen else (0, 1)
    return np.clip((x - mean) / np.sqrt(variance + 1e-38), -5, 5)


def in_deviations(steps, mask):
    """Each step's items, by the unmasked s′ and continuous actions up to that step."""

    def scaled(values, seen):
        scores = np.zeros(values.shape)
        for time, row in enumerate(np.float64(values)):
            so_far = np.float64(seen[: time + 1][mask[: time + 1]])
            for env, item in enumerate(row):
                spans = np.ptp([*so_far, item], axis=0) + 1e-100
                offsets = (np.array([*so_far, item]) - so_far.mean(axis=0)) / spans
                scores[time, env] = offsets[-1] / np.sqrt(np.mean(offsets**2) + 1e-100)
        soft = np.sign(scores) * (5 + np.log(np.maximum(abs(scores) - 4, 1)))
        return np.where(abs(scores) > 5, soft, scores)

    before, action, after = steps
    action = scaled(action, action) if action.ndim > 2 else action
    return type(steps)(scaled(before, after), action, scaled(after, after))


class Dynamics:
    def __init__(self, trained, rate, loss):
        self.adam, self.loss = Adam(trained.params, rate), loss

    def read(self, s, a, s_next):
        nets = self.adam.params
        before, after = through(nets.encoder.dense, s), through(nets.encoder.dense, s_next)
        guess = through(nets.inverse, np.r_[before, after])
        if np.ndim(a):
            inverse = np.sum((guess - a) ** 2) / 2
        else:
            inverse, a = np.log(np.exp(guess).sum()) - guess[a], np.eye(len(guess))[a]
        miss = through(nets.forward, np.r_[before, a]) - after if nets.forward else 0
        return {"before": before, "after": after, "inverse": inverse, "miss": np.linalg.norm(miss)}

    def learn(self, batch):
        self.adam.step(lambda: np.mean([self.loss(self.read(*item)) for item in batch]))


class Distillation:
    def __init__(self, distiller, rate, power):
        self.adam, self.target = (
            Adam(distiller.predictor.params, rate),
            as_float64(distiller.target),
        )
        self.power, self.seen = power, []

    def novelty(self, s):
        x = standardised(s, self.seen)
        return np.linalg.norm(through(self.adam.params.dense, x) - through(self.target.dense, x))

    def read(self, s, a, s_next):
        return self.novelty(s), self.novelty(s_next)

    def learn(self, batch):
        self.adam.step(lambda: np.mean([self.novelty(item[2]) ** self.power for item in batch]))
        self.seen += [item[2] for item in batch]


class Ensemble:
    def __init__(self, ensemble, rate):
        self.adam, self.encoder = Adam(ensemble.members.params, rate), as_float64(ensemble.encoder)
        self.key = ensemble.key

    def predictions(self, s, a):
        layers = self.adam.params
        x = np.r_[through(self.encoder.dense, s), a if np.ndim(a) else np.eye(3)[a]]
        hidden = np.maximum(x @ layers[0].weights + layers[0].bias, 0)
        return np.einsum("mh,mhf->mf", hidden, layers[1].weights) + layers[1].bias

    def read(self, s, a, s_next):
        return self.predictions(s, a).var(axis=0).mean()

    def learn(self, batch):
        self.key, key = jax.random.split(self.key)
        is_own = np.asarray(jax.random.bernoulli(key, 0.8, (3, len(batch))))

        def errors(s, a, s_next):
            return ((self.predictions(s, a) - through(self.encoder.dense, s_next)) ** 2).mean(
                axis=1
            )

        self.adam.step(lambda: (is_own.T * [errors(*item) for item in batch]).sum() / len(batch))


class CoinFlips:
    """It draws the random numbers that the bonus draws."""

    def __init__(self, learner, rate, capacity, replays, drawn, averaging):
        self.adam, self.prior = Adam(learner.trained.params, rate), as_float64(learner.prior)
        self.averaged, self.averaging = as_float64(learner.trained.params), averaging
        self.key, self.replays, self.drawn = learner.key, replays, drawn
        self.seen, self.priors, self.visits = [], [], [None] * capacity

    def out(self, network, s):
        return through([*network.encoder.dense, network.head], standardised(s, self.seen))

    def f(self, s, network=None):
        prior = standardised(self.out(self.prior, s), self.priors)
        return self.out(network or self.adam.params, s) + prior

    def read(self, s, a, s_next):
        return np.mean(self.f(s_next, self.averaged) ** 2) if self.seen else 1

    def learn(self, batch):
        self.key, coin_key, *keys = jax.random.split(self.key, 2 + self.replays)
        coins = 2.0 * np.asarray(jax.random.bernoulli(coin_key, 0.5, (len(batch), 2))) - 1
        self.seen += [np.float64(s) for _, _, s in batch]
        for (_, _, s), own in zip(batch, coins, strict=True):
            slot = len(self.priors) % len(self.visits)
            self.visits[slot] = {"s": s, "coins": own, "priority": 1.0, "times": 0}
            self.priors.append(self.out(self.prior, s))
        for key in keys:
            weights = np.float32([visit["priority"] if visit else 0 for visit in self.visits])
            self.replay(jax.random.choice(key, len(weights), (self.drawn,), p=weights).tolist())
        past = self.averaging * sum(map(bool, self.visits)) / len(batch)
        self.averaged = jax.tree.map(
            lambda old, new: (past * old + new) / (past + 1), self.averaged, self.adam.params
        )

    def replay(self, rows):
        drawn = [self.visits[row] for row in rows]
        for visit in (self.visits[row] for row in set(rows)):
            visit["times"] += 1
            visit["priority"] = 0.5 / (visit["times"] + 1) + 0.5 * np.mean(self.f(visit["s"]) ** 2)
        self.adam.step(
            lambda: np.mean([(self.f(each["s"]) - each["coins"]) ** 2 for each in drawn])
        )


def readings(model, steps, mask, batch_size):
    """By (time, environment), for the unmasked."""
    found, queue = {}, []
    for at in zip(*np.nonzero(mask), strict=True):
        queue.append([part[at] for part in steps])
        found[at] = model.read(*queue[-1])
        if len(queue) == batch_size:
            model.learn(queue)
            queue = []
    return found


def episode_so_far(at, mask, first):
    """The unmasked steps of `at`'s episode that came before it."""
    time, env = at
    start = max([0, *np.flatnonzero(first[: time + 1, env])])
    return [(earlier, env) for earlier in range(start, time) if mask[earlier, env]]


def visits(at, steps, mask, first):
    own = [*episode_so_far(at, mask, first), at]
    seen = [steps.observation[own[0]], *(steps.next_observation[each] for each in own)]
    return sum(np.array_equal(each, seen[-1]) for each in seen)


def elliptical(read, mask, first, ridge):
    b = {}
    for at, reading in read.items():
        past = [read[each]["after"] for each in episode_so_far(at, mask, first)]
        c = ridge * np.eye(len(reading["after"])) + sum(np.outer(each, each) for each in past)
        b[at] = 0 if first[at] else reading["after"] @ np.linalg.solve(c, reading["after"])
    deviation = {at: np.std([b[each] for each in b if each[0] <= at[0]]) for at in b}
    return {at: b[at] and min(b[at] / deviation[at], 10) for at in b}


def never_give_up(read, novelty, mask, first, neighbours, capacity, width):
    near, rewards = {}, {}
    for at, reading in read.items():
        past = episode_so_far(at, mask, first)
        memory = [read[(past or [at])[0]]["before"], *(read[each]["after"] for each in past)]
        squares = [np.sum((each - reading["after"]) ** 2) for each in memory[-capacity:]]
        near[at] = np.sort(squares)[:neighbours]
    for at in read:
        so_far = [each for each in read if each[0] <= at[0]]
        d = near[at] / np.concatenate([near[each] for each in so_far]).mean()
        s = np.sqrt(np.sum(width / (np.maximum(d - 0.008, 0) + width))) + 1e-3
        errors = [novelty[each][1] ** 2 for each in so_far]
        alpha = 1 + (novelty[at][1] ** 2 - np.mean(errors)) / np.std(errors)
        rewards[at] = (s <= 8) / s * np.clip(alpha, 1, 5)
    return rewards


def state_entropy(features, k, capacity):
    rewards = {}
    for at, own in features.items():
        earlier = [each for (time, _), each in features.items() if time < at[0]][-capacity:]
        distances = sorted(np.linalg.norm(each - own) for each in earlier)
        rewards[at] = np.log1p(distances[:k][-1]) if earlier else 0
    return rewards
