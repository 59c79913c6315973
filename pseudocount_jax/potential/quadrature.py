"""Integrals over which arm is best, and at what value.

For independent arms with densities pᵢ and distribution functions Fᵢ, an expectation over all k
arms is Σᵢ ∫ pᵢ Π_{j≠i} Fⱼ f: k integrals along one line. They share Gauss–Legendre panels. With
few arms those are cut wherever any arm asks, so a narrow arm is resolved inside a broad one. With
many, their number is fixed, so the cost grows as k.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.polynomial import legendre

from pseudocount_jax._common.numerics import exact_sum, vectorised_log1p

# Where a bell is cut, in deviations from its centre. The right tail reaches further, because an
# arm that is best once in 10¹² can still decide the look-ahead.
LEFT_CUTS = np.array([1, 2, 3.2, 4.6, 6.5])
RIGHT_CUTS = np.array([1, 2, 3.2, 4.6, 6.5, 8.5])
FEW_ARMS = 12
_NODES = 6
_LEAST_PROBABILITY = 1e-18
# Among many arms, the panels' edges are a ladder's rungs, and the highest cuts of each kind.
_RUNGS, _HIGHEST = 72, 8
_NEGLIGIBLE = 1e-9

# From [arms, nodes, panels] offsets from the arms' centres: the log density, which need not be
# normalised and should peak near 0, and θ minus the arm's mean.
Bell = Callable[[jax.Array], tuple[jax.Array, jax.Array]]


def _unit_rule() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Nodes and weights on [0, 1], and the weights that integrate from 0 up to each node."""
    nodes, weights = legendre.leggauss(_NODES)
    basis = np.linalg.inv(legendre.legvander(nodes, _NODES - 1))
    up_to_node = legendre.legval(nodes, legendre.legint(basis, lbnd=-1)).T
    return (nodes + 1) / 2, weights / 2, up_to_node / 2


_POSITIONS, _WEIGHTS, _WEIGHTS_UP_TO = _unit_rule()


class Nodes(NamedTuple):
    """Each field is [arms, nodes, panels]."""

    mass: jax.Array  # the chance that the arm is the best, with the node's value
    deviation: jax.Array  # θ minus the arm's mean
    hazard: jax.Array  # pᵢ/Fᵢ


class _Panels(NamedTuple):
    deviation: jax.Array  # [arms, nodes, panels]
    density: jax.Array  # likewise, and not normalised
    widths: jax.Array  # [arms or 1, 1, panels]

    def masses(self) -> jax.Array:
        return self.density * self.widths * _WEIGHTS[None, :, None]

    def within(self, weights: np.ndarray) -> jax.Array:
        """The mass of a part of each node's panel, by [nodes, nodes] `weights`."""
        scaled = self.density * self.widths
        return sum(weights[None, :, n, None] * scaled[:, None, n] for n in range(_NODES))  # type: ignore[return-value]


def nodes(bell: Bell, centres: jax.Array, bell_cuts: jax.Array, other_cuts: jax.Array) -> Nodes:
    """Cuts are [arms, n], from `centres` [arms]. Nothing of a bell lies outside its own cuts."""
    cuts = jnp.concatenate([bell_cuts, other_cuts], axis=1)
    if len(centres) <= FEW_ARMS:
        return _of_few_arms(bell, centres, cuts)
    ends = bell_cuts.min(axis=1, keepdims=True), bell_cuts.max(axis=1, keepdims=True)
    return _of_many_arms(bell, centres, cuts.clip(*ends))


def probability_best(nodes: Nodes) -> jax.Array:
    chances = nodes.mass.sum(axis=(1, 2))
    return chances / chances.sum()


def expected_loss(nodes: Nodes, behind: jax.Array, spread: jax.Array) -> jax.Array:
    """E[max θ] − E[θᵢ], given how far each mean is `behind` the greatest, that of arm b.

    b loses Σ_{j≠b} E[(θⱼ − θ_b); j is best], which has no large terms that cancel. By Stein's
    identity, E[m_b − θ_b | θ_b < x] is `spread[b]` times p_b(x)/F_b(x).
    """
    best = behind.argmin()
    is_rival = (jnp.arange(len(behind)) != best)[:, None, None]
    margin = nodes.deviation[best] + spread[best] * nodes.hazard[best]
    return behind + (jnp.where(is_rival, nodes.mass, 0).sum(axis=0) * jnp.maximum(margin, 0)).sum()


def _panels(bell: Bell, starts: jax.Array, widths: jax.Array) -> _Panels:
    widths = widths[:, None]
    log_density, deviation = bell(starts[:, None] + _POSITIONS[None, :, None] * widths)
    return _Panels(deviation, jnp.exp(log_density), widths)


def _of_few_arms(bell: Bell, centres: jax.Array, cuts: jax.Array) -> Nodes:
    # An edge is held as a sum of two floats: a panel can be narrower than its centre's precision.
    edges = exact_sum(jnp.broadcast_to(centres[:, None], cuts.shape), cuts)
    coarse, fine = jax.lax.sort([part.ravel() for part in edges], num_keys=2)
    starts = (coarse[None, :-1] - centres[:, None]) + fine[None, :-1]
    panels = _panels(bell, starts, (jnp.diff(coarse) + jnp.diff(fine))[None])

    masses = panels.masses()
    of_panel = masses.sum(axis=1, keepdims=True)
    total = of_panel.sum(axis=2, keepdims=True)
    earlier = jnp.pad(of_panel[..., :-1].cumsum(axis=2), [(0, 0), (0, 0), (1, 0)])
    below = jnp.maximum((earlier + panels.within(_WEIGHTS_UP_TO)) / total, _LEAST_PROBABILITY)
    mass = masses / total * (below.prod(axis=0, keepdims=True) / below)
    return Nodes(mass, panels.deviation, panels.density / total / below)


def _of_many_arms(bell: Bell, centres: jax.Array, cuts: jax.Array) -> Nodes:
    """The greatest θ lies above a floor, and the panels start there.

    Every bell starts below the floor, so one that reaches a height above it is about as wide as
    that height, at least. A ladder of ever wider steps thus resolves them all. The kinks that a
    caller cuts at matter only in the highest few, since Π Fⱼ halves at each arm's middle.
    """
    own_edges = jnp.sort(cuts, axis=1)
    own = _panels(bell, own_edges[:, :-1], jnp.diff(own_edges, axis=1))
    own_above = jax.lax.cumsum(own.masses().sum(axis=1), axis=1, reverse=True)
    total = own_above[:, :1, None]

    # From the arm that sets the floor, so that floats are finest where the panels are.
    centres = centres - centres[(centres + own_edges[:, 0]).argmax()]
    own_edges += centres[:, None]
    floor = _floor(own_edges, own_above / own_above[:, :1])
    highest = jax.lax.top_k((centres[:, None] + cuts).T, _HIGHEST)[0].ravel()
    edges = jnp.sort(jnp.concatenate([_ladder(floor, own_edges), jnp.maximum(highest, floor)]))
    panels = _panels(bell, edges[None, :-1] - centres[:, None], jnp.diff(edges)[None])

    # From above and in logarithms, since a product of many numbers near 1 loses their small parts.
    masses = panels.masses()
    later = jax.lax.cumsum(masses.sum(axis=1, keepdims=True)[..., 1:], axis=2, reverse=True)
    later = jnp.pad(later, [(0, 0), (0, 0), (0, 1)])
    above = jnp.minimum((later + panels.within(_WEIGHTS - _WEIGHTS_UP_TO)) / total, 1 - 1e-7)
    all_below = jnp.exp(vectorised_log1p(-above).sum(axis=0, keepdims=True))
    per_below = 1 / (total * (1 - above))
    return Nodes(masses * per_below * all_below, panels.deviation, panels.density * per_below)


def _floor(edges: jax.Array, above: jax.Array) -> jax.Array:
    """A height with next to no chance that all arms lie below it.

    `above` [arms, n] is each arm's chance to lie above each of its `edges` [arms, n + 1] but the
    last. Its chance to lie below a height is at most that at its next edge.
    """
    heights = _ladder(edges[:, 0].max(), edges)
    log_below = vectorised_log1p(-jnp.minimum(above[:, 1:], 1 - 1e-7))
    rises = jnp.diff(log_below, axis=1, append=0)
    log_bound = -jnp.where(edges[None, :, 1:-1] >= heights[:, None, None], rises[None], 0)
    is_negligible = log_bound.sum(axis=(1, 2)) < np.log(_NEGLIGIBLE)
    return jnp.where(is_negligible, heights, heights[0]).max()


def _ladder(floor: jax.Array, edges: jax.Array) -> jax.Array:
    """Heights from `floor` to the highest edge, whose steps widen as they rise."""
    spans = jnp.where(edges[:, -1] > floor, edges[:, -1] - edges[:, 0], jnp.inf)
    unit = spans.min() / 8
    return floor + unit * jnp.sinh(
        jnp.linspace(0, 1, _RUNGS) * jnp.arcsinh((edges.max() - floor) / unit)
    )
