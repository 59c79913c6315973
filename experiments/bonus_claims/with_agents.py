"""The claims that need an agent. It is plain PPO, and each setting was chosen on seeds 0 and 1."""

from experiments.bonus_claims.trials import Claim
from experiments.tasks.labyrinths import FLOOR_CELLS

_TASKS = "experiments.tasks"
_RIDE = {"bonus": "ride", "count_by": "key"}
_NOVELD = {"bonus": "noveld", "count_by": "key"}
_NONE = {"bonus": "none"}
_NGU = {"bonus": "ngu", "beta": 0.01, "ngu_kernel_width": 0.01, "bonus_batch": 256}
# The presets of the maze and of grid worlds, which an environment of one's own does not get.
_PPO_FOR_THE_MAZE = {"learning_rate": 5e-4, "epochs": 2, "ratio_clip": 0.1}
_PPO_FOR_GRIDS = {
    "num_envs": 32,
    "rollout_steps": 64,
    "minibatches": 8,
    "learning_rate": 1e-3,
    "entropy_cost": 0.003,
    "ratio_clip": 0.1,
}

CLAIMS = {
    "ride": Claim(
        {"env": "MiniGrid-MultiRoom-N10-S4-v0"},
        frames=6_000_000,
        target=0.7,
        methods={"RIDE": _RIDE, "No bonus": _NONE},
    ),
    "ride-tv": Claim(
        {"env": "MiniGrid-MultiRoomNoisyTV-N7-S4-v0"},
        frames=11_000_000,
        target=0.7,
        methods={"RIDE": _RIDE, "ICM": {"bonus": "icm"}},
    ),
    "noveld": Claim(
        {"env": "MiniGrid-MultiRoom-N10-S10-v0"},
        frames=5_000_000,
        target=0.55,
        methods={
            "NovelD": _NOVELD,
            "Without its count": {"bonus": "noveld", "noveld_first_only": False},
        },
    ),
    "e3b": Claim(
        {"env": f"{_TASKS}.distractions:multiroom_with_clock"} | _PPO_FOR_GRIDS,
        frames=2_000_000,
        target=0.7,
        methods={
            "E3B": {"bonus": "e3b", "beta": 0.002, "bonus_batch": 256},
            "first_visit": {"bonus": "first_visit", "beta": 0.002},
            "NovelD": {"bonus": "noveld", "beta": 0.03, "bonus_batch": 256},
        },
    ),
    "ngu": Claim(
        {
            "env": f"{_TASKS}.labyrinths:disco_maze",
            "network": f"{_TASKS}.labyrinths:surroundings",
            "recurrent": True,
            "num_envs": 32,
            "rollout_steps": 64,
            "discount": 0.9,
            "entropy_cost": 0.02,
        },
        frames=2_000_000,
        target=FLOOR_CELLS / 2,
        methods={
            "NGU": _NGU,
            "A random embedding": _NGU | {"bonus_learning_rate": 0},
            "RND": {"bonus": "rnd", "beta": 0.1},
        },
        measure="cells",
    ),
    "icm": Claim(
        {"env": f"{_TASKS}.distractions:maze_with_static", "normalise_observations": True}
        | _PPO_FOR_THE_MAZE,
        frames=1_000_000,
        target=0.9,
        methods={
            "ICM": {"bonus": "icm", "beta": 2.0},
            "Predicting pixels": {"bonus": "experiments.bonus_claims.pixels:pixel_error"},
            "CTS": {"bonus": "cts", "beta": 0.1},
            "SimHash": {"bonus": "simhash", "beta": 0.01},
        },
    ),
    "re3": Claim(
        {"env": "MiniGrid-DoorKey-6x6-v0"},
        frames=400_000,
        target=0.9,
        methods={"RE3": {"bonus": "re3"}, "No bonus": _NONE},
        seeds=8,
    ),
}
