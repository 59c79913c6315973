"""Draws the gymnax tasks whose observations are no picture."""

import functools
import importlib.util
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

GRID_WORLDS = ("FourRooms-misc", "MetaMaze-misc")
# The fields of gymnax's state that make up Gymnasium's, in order.
_FIELDS = {
    "Acrobot-v1": ("joint_angle1", "joint_angle2", "velocity_1", "velocity_2"),
    "CartPole-v1": ("x", "x_dot", "theta", "theta_dot"),
    "MountainCar-v0": ("position", "velocity"),
    "MountainCarContinuous-v0": ("position", "velocity"),
    "Pendulum-v1": ("theta", "theta_dot"),
}


def screen_of(name: str, env: Any, params: Any) -> Callable[[Any], np.ndarray | None] | None:
    """From gymnax's [N, ...] states to the first one's screen."""
    if name in (*GRID_WORLDS, "PointRobot-misc"):
        return functools.partial(_own_figure, env, params)
    return _through_gymnasium(name) if name in _FIELDS else None


def _own_figure(env: Any, params: Any, states: Any) -> np.ndarray:
    figure, _ = env.render(jax.tree.map(lambda leaf: leaf[0], states), params)
    importlib.import_module("matplotlib.pyplot").close(figure)
    figure.set_dpi(60)
    canvas = importlib.import_module("matplotlib.backends.backend_agg").FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]


def _through_gymnasium(name: str) -> Callable[[Any], np.ndarray | None]:
    """As gymnax's own visualiser does."""

    @functools.cache
    def twin() -> Any:
        env = importlib.import_module("gymnasium").make(name, render_mode="rgb_array").unwrapped
        env.reset(seed=0)
        return env

    def draw(states: Any) -> np.ndarray | None:
        if not importlib.util.find_spec("pygame"):
            return None
        twin().state = np.array([getattr(states, field)[0] for field in _FIELDS[name]], float)
        return twin().render()

    return draw
