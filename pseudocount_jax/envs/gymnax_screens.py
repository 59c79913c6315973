"""Draws gymnax's classic control tasks. As in gymnax's own visualiser, Gymnasium does that."""

import functools
import importlib.util
from collections.abc import Callable
from typing import Any

import numpy as np

# The fields of gymnax's state that make up Gymnasium's, in order.
_FIELDS = {
    "Acrobot-v1": ("joint_angle1", "joint_angle2", "velocity_1", "velocity_2"),
    "CartPole-v1": ("x", "x_dot", "theta", "theta_dot"),
    "MountainCar-v0": ("position", "velocity"),
    "MountainCarContinuous-v0": ("position", "velocity"),
    "Pendulum-v1": ("theta", "theta_dot"),
}


def screen_of(name: str) -> Callable[[Any], np.ndarray | None] | None:
    """From gymnax's [N, ...] states to the first one's screen."""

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

    return draw if name in _FIELDS else None
