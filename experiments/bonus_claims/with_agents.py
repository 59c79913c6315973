"""The claims that need an agent. It is plain PPO, and each setting was chosen on seeds 0 and 1."""

from experiments.bonus_claims.trials import Claim
from experiments.tasks.labyrinths import FLOOR_CELLS

_TASKS = "experiments.tasks"
_RIDE = {"bonus": "ride", "count_by": "key"}
_NOVELD = {"bonus": "noveld", "count_by": "key"}
_NONE = {"bonus": "none"}
_NGU = {"bonus": "ngu", "beta": 0.01, "ngu_kernel_width": 0.01, "bonus_batch": 256}
_WITH_A_CLOCK = {
    "E3B": {"bonus": "e3b", "beta": 0.002, "bonus_batch": 256},
    "first_visit": {"bonus": "first_visit", "beta": 0.002},
    "NovelD": {"bonus": "noveld", "beta": 0.03, "bonus_batch": 256},
}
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
        methods=_WITH_A_CLOCK,
    ),
    "e3b-large": Claim(
        {"env": f"{_TASKS}.distractions:multiroom_with_clock", "layout": "N10-S10"}
        | _PPO_FOR_GRIDS,
        frames=2_000_000,
        target=0.55,
        methods=_WITH_A_CLOCK,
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
    "simhash": Claim(
        {"env": f"{_TASKS}.cars:sparse_car"},
        frames=300_000,
        target=0.9,
        methods={
            "SimHash": {"bonus": "simhash", "beta": 0.01},
            "No bonus": _NONE,
            "No learning": _NONE | {"learning_rate": 1e-30},
        },
        seeds=8,
    ),
}

# What a departure from the authors' code changes. Each is to be read beside its claim.
_FORMS = "experiments.bonus_claims.authors_forms"
CLAIMS |= {
    "ride-departures": CLAIMS["ride"]._replace(
        frames=2_000_000,
        methods={
            "Counting the view": {"bonus": "ride"},
            "Convolutions": {"bonus": f"{_FORMS}:convolutional_ride"},
        },
    ),
    "noveld-departures": CLAIMS["noveld"]._replace(
        frames=2_000_000,
        methods={
            "Counting the view": {"bonus": "noveld"},
            "One trunk": {"bonus": f"{_FORMS}:noveld_on_one_trunk"},
        },
    ),
    "ngu-departures": CLAIMS["ngu"]._replace(
        frames=300_000,
        methods={"Still learning": _NGU, "Frozen": _NGU | {"bonus_learning_rate": 0}},
        follows="ngu",
    ),
    # 0.2 × 288/64 against 0.8.
    "icm-departures": CLAIMS["icm"]._replace(
        methods={"288 times the mean": CLAIMS["icm"].methods["ICM"] | {"icm_forward_weight": 0.53}}
    ),
    "re3-departures": CLAIMS["re3"]._replace(
        methods={"Fifth of 10,000": {"bonus": "re3", "re3_neighbour": 5, "bonus_memory": 10_000}}
    ),
    "coin-flips-departures": Claim(
        {"env": "maze"},
        frames=400_000,
        target=0.9,
        methods={
            "Ours": {"bonus": "coin_flip"},
            "Centred": {"bonus": f"{_FORMS}:centred_coin_flip"},
        },
    ),
}
