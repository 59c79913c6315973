"""Transitions a second of the learned bonuses, paid for and learnt, beside RLeXplore's.

Both get the same rollouts of random play, and the networks and batch size of RLeXplore's defaults.
To time RLeXplore too, give --peer a Python that can import rllte.
"""

import argparse
import functools
import subprocess
import tempfile
from pathlib import Path

import envpool
import jax
import numpy as np
import pandas as pd

import pseudocount_jax as pc
from experiments.benchmarks.timing import Workload, carried, save_rates, seconds_per_item
from pseudocount_jax._common.pytree import tree_bytes

ENVS, BATCH, HIDDEN = 16, 256, 256
# Each rollout ends one episode in every environment, at a step of its own.
PLACES = {"Atari": ("MontezumaRevenge-v5", 32), "MiniGrid": ("MiniGrid-DoorKey-8x8-v0", 128)}
# Rollouts in a timing. One of MiniGrid's is over before the caches are warm.
ROLLOUTS = {"Atari": 1, "MiniGrid": 8}
ENCODERS = {
    "Atari": {"network": "nature", "shape": (84, 84)},
    "MiniGrid": {"layout": "vector", "hidden": (HIDDEN,)},
}
SHARED, OURS_ALONE = ("icm", "disagreement", "ride", "e3b", "ngu", "re3"), ("noveld", "coin_flip")


def random_play(place: str) -> dict[str, np.ndarray]:
    name, steps = PLACES[place]
    pool = envpool.make(name, env_type="gymnasium", num_envs=ENVS, seed=0)
    actions = np.random.default_rng(0).integers(pool.action_space.n, size=(steps, ENVS))
    seen = [pool.reset()[0], *(pool.step(row)[0] for row in actions)]
    if place == "Atari":
        frames = np.moveaxis(seen, 2, -1)
    else:
        frames = np.float32([each["image"].reshape(ENVS, -1) for each in seen])
    ends = np.arange(steps)[:, None] == np.arange(ENVS) * steps // ENVS
    return {"frames": frames, "actions": actions, "ends": ends}


def make(name: str, place: str, num_actions: int) -> pc.bonus.TransitionBonus:
    """RLeXplore's RE3 looks through 1,000 embeddings for each."""
    acting = {"num_actions": num_actions, "hidden": HIDDEN, "batch_size": BATCH}
    options = {
        "disagreement": acting | {"members": 4},
        "ngu": acting | {"memory_size": 256},
        "re3": {"neighbour": 5, "memory_size": 1000},
        "noveld": {"batch_size": BATCH},
        "coin_flip": {"batch_size": BATCH, "memory_size": 1024 if place == "Atari" else 16_384}
        | {"replays": 8, "replay_batch": BATCH, "averaging": 0},
    }.get(name, acting)
    encoder = pc.bonus.Encoder(size=32 if name == "ngu" else 128, **ENCODERS[place])
    return pc.bonus.on_transitions(getattr(pc.bonus, name)(encoder=encoder, **options))


def ours(
    name: str, place: str, played: dict[str, np.ndarray], seeds: int
) -> tuple[Workload, float]:
    """The workload, and the megabytes of a seed's state."""
    frames, actions = played["frames"], played["actions"]
    bonus = make(name, place, actions.max().item() + 1)
    steps = pc.bonus.Transition(frames[:-1], actions, frames[1:])
    start = functools.partial(
        bonus.init, observation=jax.tree.map(lambda x: x[0, 0], steps), num_envs=ENVS
    )
    states = jax.jit(jax.vmap(start))(jax.random.split(jax.random.key(0), seeds))
    own = jax.tree.map(
        lambda leaf: jax.device_put(np.stack([leaf] * seeds)),
        (steps, np.roll(played["ends"], 1, 0)),
    )
    learn = jax.vmap(lambda state, steps, first: bonus.update_many(state, steps, first=first)[:2])
    workload = carried(jax.jit(learn, donate_argnums=0), states, seeds * actions.size, *own)
    return workload, round(tree_bytes(states) / seeds / 1e6, 1)


def theirs(peer: subprocess.Popen, name: str, place: str) -> int:
    print(name, place, file=peer.stdin, flush=True)
    if peer.stdout.readline() != "done\n":
        raise SystemExit("RLeXplore failed; see above.")
    return ENVS * PLACES[place][1]


def repeated(workload: Workload, times: int) -> Workload:
    return lambda: sum(workload() for _ in range(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, metavar="PYTHON")
    parser.add_argument("--bonuses", nargs="+", default=SHARED + OURS_ALONE)
    parser.add_argument("--places", nargs="+", choices=list(PLACES), default=list(PLACES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 8])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("experiments/results/rlexplore.csv"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        script = Path(__file__).with_name("rlexplore_peer.py")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        peer = options.peer and subprocess.Popen([options.peer, script, folder], **pipes)
        workloads, sizes = {}, {}
        for place in options.places:
            np.savez(f"{folder}/{place}.npz", **(played := random_play(place)))
            for name in options.bonuses:
                for seeds in options.seeds:
                    label = f"{name}, {place}, ours, {seeds} seeds"
                    workload, sizes[label] = ours(name, place, played, seeds)
                    workloads[label] = repeated(workload, max(1, ROLLOUTS[place] // seeds))
                if peer and name in SHARED:
                    workload = functools.partial(theirs, peer, name, place)
                    workloads[f"{name}, {place}, RLeXplore"] = repeated(workload, ROLLOUTS[place])
        seconds = seconds_per_item(workloads, options.rounds)
    print(save_rates(seconds, options.out, pd.DataFrame({"state_mb": sizes})).to_string())


if __name__ == "__main__":
    main()
