"""RLeXplore's side of `rlexplore.py`, for a Python that has PyTorch and rllte.

For each line `bonus place`, it pays for that place's rollout, learns from it, and says so.
"""

import functools
import sys
import types

import gymnasium
import numpy as np
import torch
from rllte.xplore import reward

NAMES = {"icm": "ICM", "disagreement": "Disagreement", "ride": "RIDE", "e3b": "E3B"}
NAMES |= {"ngu": "NGU", "re3": "RE3"}


@functools.cache
def rollout(place: str) -> dict[str, torch.Tensor]:
    stored = np.load(f"{sys.argv[1]}/{place}.npz")
    frames = torch.as_tensor(stored["frames"]).float()
    if place == "Atari":
        frames = frames.movedim(-1, 2).contiguous()
    ends = torch.as_tensor(stored["ends"])
    return {
        "observations": frames[:-1],
        "actions": torch.as_tensor(stored["actions"]),
        "rewards": torch.zeros(ends.shape),
        "terminateds": ends,
        "truncateds": torch.zeros_like(ends),
        "next_observations": frames[1:],
    }


@functools.cache
def bonus(name: str, place: str) -> object:
    steps = rollout(place)
    _, num_envs, *shape = steps["observations"].shape
    envs = types.SimpleNamespace(
        observation_space=gymnasium.spaces.Box(0, 255, tuple(shape)),
        action_space=gymnasium.spaces.Discrete(int(steps["actions"].max()) + 1),
        unwrapped=types.SimpleNamespace(num_envs=num_envs),
    )
    # Standardising observations would need a warm-up, and leaving it out saves the peer time.
    return getattr(reward, NAMES[name])(envs, obs_norm_type="none")


def main() -> None:
    for line in sys.stdin:
        name, place = line.split()
        steps, own = rollout(place), bonus(name, place)
        for row in zip(*steps.values(), strict=True):
            own.watch(*row)
        own.compute(steps)
        print("done", flush=True)


if __name__ == "__main__":
    main()
