"""Plain float64 versions of what the library computes. They share no code with it."""

import copy
import math
from collections import Counter, defaultdict
from fractions import Fraction


class PlainCTS:
    """A dictionary of nodes for each pixel, with the gain as a difference of logarithms."""

    def __init__(self, levels, depth=4, free_depth=4, pool=0):
        """Each pixel may have `pool` nodes below `free_depth`, first come, first served."""
        self.levels, self.depth, self.frames = levels, depth, 0
        self.free_depth, self.pool, self.pooled = free_depth, pool, defaultdict(set)
        self.overflow = 0
        self.counts = defaultdict(Counter)
        self.weight = defaultdict(lambda: 0.5)

    def update(self, frame, hold_weights=False):
        """Returns (log ρ, gain)."""
        for pixel, context, _ in self._pixels(frame):
            for depth in range(self.free_depth + 1, self.depth + 1):
                if len(self.pooled[pixel]) < self.pool:
                    self.pooled[pixel].add(context[:depth])
        cut = [
            not self._has(pixel, context[: self.depth]) for pixel, context, _ in self._pixels(frame)
        ]
        self.overflow = sum(cut) / len(cut)
        before, old_weights = self.log_prob(frame), self.weight.copy()
        self.frames += 1
        for pixel, context, symbol in self._pixels(frame):
            self._predict(pixel, context, symbol, 0, learn=True)
        after = copy.copy(self)
        after.weight = old_weights if hold_weights else self.weight
        return before, after.log_prob(frame) - before

    def query(self, frame):
        return copy.deepcopy(self).update(frame)

    def log_prob(self, frame):
        return sum(math.log(self._predict(*item, 0, learn=False)) for item in self._pixels(frame))

    def _pixels(self, frame):
        cells = {(i, j): int(v) for i, row in enumerate(frame) for j, v in enumerate(row)}
        for (i, j), symbol in cells.items():
            neighbours = [(i, j - 1), (i - 1, j), (i - 1, j - 1), (i - 1, j + 1)]
            yield (i, j), tuple(cells.get(place, 0) for place in neighbours), symbol

    def _has(self, pixel, context):
        return len(context) <= self.free_depth or context in self.pooled[pixel]

    def _predict(self, pixel, context, symbol, depth, learn):
        node = pixel, context[:depth]
        counts = self.counts[node]
        own = (counts[symbol] + 1 / self.levels) / (counts.total() + 1)
        counts[symbol] += learn
        if depth == self.depth or not self._has(pixel, context[: depth + 1]):
            return own
        child = self._predict(pixel, context, symbol, depth + 1, learn)
        weight = self.weight[node]
        prob = weight * own + (1 - weight) * child
        if learn:
            rate, posterior = 1 / (self.frames + 1), weight * own / prob
            self.weight[node] = (1 - rate) * posterior + rate * (1 - posterior)
        return prob


def plain_pseudo_count(log_prob, gain):
    before, after = math.exp(log_prob), math.exp(log_prob + gain)
    return before * (1 - after) / (after - before)


def dirichlet_evidence(prior, sequence):
    """The probability of a whole sequence, as an exact fraction."""
    prior, seen, evidence = [Fraction(weight) for weight in prior], Counter(), Fraction(1)
    for x in sequence:
        evidence *= (seen[x] + prior[x]) / (seen.total() + sum(prior))
        seen[x] += 1
    return evidence
