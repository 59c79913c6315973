"""Exploration potential from its definition, in float64, with SciPy's distribution functions."""

import functools

import numpy as np
from scipy import special, stats

NODES, WEIGHTS = np.polynomial.legendre.leggauss(12)


def dense_rule(cuts):
    cuts = np.unique(cuts)
    half = np.diff(cuts)[:, None] / 2
    return (cuts[:-1, None] + half * (1 + NODES)).ravel(), (half * WEIGHTS).ravel()


def all_but_each(below):
    """Π_{j≠i} Fⱼ, for each i."""
    ones = np.ones_like(below[:1])
    before = np.cumprod(np.r_[ones, below[:-1]], axis=0)
    return before * np.cumprod(np.r_[ones, below[:0:-1]], axis=0)[::-1]


def potential_of(arms, weights):
    """Each arm is its (density, distribution function, distance from its estimate) at the nodes."""
    density, below, distance = map(np.array, zip(*arms, strict=True))
    return (density * all_but_each(below) * distance).sum(axis=0) @ weights


def beta_arm(a, b, t, weights):
    """On the line t = logit θ."""
    log_density = a * special.log_expit(t) + b * special.log_expit(-t)
    density = np.exp(log_density - log_density.max())
    density /= weights @ density
    tail = special.betainc(np.where(t < 0, a, b), np.where(t < 0, b, a), special.expit(-abs(t)))
    tail = np.where(abs(t) > 600, density / np.where(t < 0, a, b), tail)
    if a < b:
        distance = abs(special.expit(t) - a / (a + b))
    else:
        distance = abs(special.expit(-t) - b / (a + b))
    return density, np.where(t < 0, tail, 1 - tail), distance


def beta_arms(alpha, beta, t, weights):
    arm = functools.cache(lambda a, b: beta_arm(float(a), float(b), t, weights))
    return list(map(arm, alpha, beta))


def logit_rule(alpha, beta):
    alpha, beta = np.asarray(alpha, float), np.asarray(beta, float)
    reach = np.r_[np.linspace(0, 10, 15), np.geomspace(12, 60, 8)]
    cuts = [np.linspace(-40, 40, 81)]
    for a, b in set(zip(alpha, beta, strict=True)):
        spread = np.sqrt(special.polygamma(1, a) + special.polygamma(1, b))
        cuts += [np.log(a / b) + spread * np.r_[-reach, reach], np.log([(a + 1) / b, a / (b + 1)])]
    return dense_rule(np.concatenate(cuts))


def bernoulli(alpha, beta):
    """The potential, its Dearden variant, and the look-ahead by trying both rewards of each arm."""
    alpha, beta = np.asarray(alpha, float), np.asarray(beta, float)
    t, weights = logit_rule(alpha, beta)
    arms = beta_arms(alpha, beta, t, weights)
    now = potential_of(arms, weights)

    @functools.cache
    def change(old, new):
        i = list(zip(alpha, beta, strict=True)).index(old)
        return potential_of([*arms[:i], beta_arm(*new, t, weights), *arms[i + 1 :]], weights) - now

    lookahead = [
        (a * change((a, b), (a + 1, b)) + b * change((a, b), (a, b + 1))) / (a + b)
        for a, b in zip(alpha, beta, strict=True)
    ]
    from_best = arms[(alpha / beta).argmax()][2]
    return now, potential_of([(*arm[:2], from_best) for arm in arms], weights), np.array(lookahead)


def gaussian(mean, std, estimates=None):
    mean, std = np.asarray(mean, float), np.asarray(std, float)
    x, weights = dense_rule(mean[:, None] + std[:, None] * np.linspace(-10, 10, 21))
    estimates = mean if estimates is None else np.broadcast_to(estimates, mean.shape)
    z = (x - mean[:, None]) / std[:, None]
    arms = stats.norm.pdf(z) / std[:, None], special.ndtr(z), abs(x - estimates[:, None])
    return potential_of(list(zip(*arms, strict=True)), weights)


def gaussian_lookahead(mean, std, noise_std):
    """By averaging the next potential over the next posterior mean."""
    mean, std = np.asarray(mean, float), np.asarray(std, float)
    now, changes = gaussian(mean, std), []
    z, weights = dense_rule(np.linspace(-9, 9, 13))
    for pulled in np.eye(len(mean), dtype=bool):
        next_std = np.where(pulled, (std**-2 + noise_std**-2.0) ** -0.5, std)
        move = pulled * std**2 / np.hypot(std, noise_std)
        after = np.array([gaussian(mean + move * draw, next_std) for draw in z])
        changes.append(weights @ (stats.norm.pdf(z) * (after - now)))
    return np.array(changes)


def decisions(arms, weights, slope):
    """Each arm's chance to be best, and E[max θ − θᵢ] = ∫ Fᵢ (1 − Π_{j≠i} Fⱼ) dθ."""
    density, below = (np.array([arm[part] for arm in arms]) for part in (0, 1))
    others = all_but_each(below)
    return (density * others) @ weights, (below * (1 - others) * slope) @ weights


def bernoulli_decisions(alpha, beta):
    t, weights = logit_rule(alpha, beta)
    arms = beta_arms(alpha, beta, t, weights)
    return decisions(arms, weights, special.expit(t) * special.expit(-t))


def gaussian_decisions(mean, std):
    mean, std = np.asarray(mean, float)[:, None], np.asarray(std, float)[:, None]
    x, weights = dense_rule(mean + std * np.linspace(-10, 10, 21))
    z = (x - mean) / std
    return decisions(list(zip(stats.norm.pdf(z) / std, special.ndtr(z), strict=True)), weights, 1)
