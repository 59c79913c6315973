"""How well each bonus counts on the maze, where true visit counts are known."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from tqdm import tqdm

import pseudocount_jax as pc
from experiments.campaign import options_from, parser_for, size
from pseudocount_jax.report.style import COLOURS, legend_beside, panels

NUM_ENVS, EPISODE_STEPS = 16, 500
# The maze, with a margin on its right that holds the patch of noise, or nothing.
SIDE, PATCH = 13, 4
SHAPE = (SIDE, SIDE + PATCH)
GREYS = np.array([0, 128, 255], np.uint8)
BONUSES = {
    "CTS": pc.bonus.cts(shape=SHAPE, levels=3),
    "PixelCNN": pc.bonus.pixelcnn(shape=SHAPE, levels=3),
    "SimHash": pc.bonus.simhash(shape=SHAPE),
    "RND": pc.bonus.rnd(shape=SHAPE, network="mlp"),
    "Binned": pc.bonus.select(
        pc.bonus.binned(bounds=(0, np.full(np.prod(SHAPE), 256)), bins=3), jnp.ravel
    ),
    "Coin flips": pc.bonus.coin_flip(),
}


def random_walk(key: jax.Array, steps: int) -> tuple[jax.Array, jax.Array]:
    """[T, N] cells that random actions led to, and which steps were transitions."""
    env = pc.envs.maze(NUM_ENVS, pc.envs.MazeConfig(max_episode_steps=EPISODE_STEPS))

    def step(state, actions):
        state, shown = env.step(state, actions)
        return state, (state.position[:, 0] * SIDE + state.position[:, 1], ~shown.first)

    actions = jax.random.randint(key, (steps, NUM_ENVS), 0, env.num_actions)
    return jax.lax.scan(step, env.reset(key)[0], actions)[1]


def empty_maze() -> np.ndarray:
    start = np.asarray(pc.envs.maze(1).reset(jax.random.key(0))[1].observation[0, ..., 0])
    return np.where(start == GREYS[1], start, 0)


def pictures(key: jax.Array, cells: jax.Array, walls: np.ndarray, noisy: jax.Array) -> jax.Array:
    """A picture of the agent in each of `cells`, with fresh noise in each if `noisy`."""

    def draw(key, cell):
        maze = jnp.asarray(walls).at[cell // SIDE, cell % SIDE].set(GREYS[2])
        patch = jax.random.choice(key, GREYS, (PATCH, PATCH)) * noisy
        return jnp.concatenate([maze, jnp.pad(patch, ((0, SIDE - PATCH), (0, 0)))], axis=1)

    drawn = jax.vmap(draw)(jax.random.split(key, cells.size), cells.ravel())
    return drawn.reshape(*cells.shape, *SHAPE)


def trial(bonus: pc.bonus.Bonus, steps: int):
    """`(seed, noisy) -> (the walk's visits, each floor cell's visits and last bonus)`."""
    walls = empty_maze()
    floor = np.flatnonzero(walls == 0)

    @jax.jit
    def learn(seed, noisy):
        keys = jax.random.split(jax.random.key(seed), 4)
        cells, mask = random_walk(keys[0], steps)
        rollout = pictures(keys[1], cells, walls, noisy)
        state, _, info = bonus.update_many(bonus.init(keys[2], rollout[0, 0]), rollout, mask)
        # RND has no count. Were its error a variance, this would be one, up to a factor.
        counts = 1 / info.error if isinstance(info, pc.bonus.RNDInfo) else info.pseudo_count
        return cells, mask, counts, bonus.query(state, pictures(keys[3], floor, walls, noisy))

    def run(seed: int, noisy: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
        cells, mask, counts, last = jax.device_get(learn(seed, noisy))
        walk = pd.DataFrame({"cell": cells[mask], "count": counts[mask]})
        walk["visit"] = walk.groupby("cell").cumcount() + 1
        visits = np.bincount(walk.cell, minlength=SIDE**2)[floor]
        return walk, pd.DataFrame({"visits": visits, "bonus": last})

    return run


def growth(walk: pd.DataFrame) -> pd.DataFrame:
    """The median count at a cell's 1st visit, its 2nd and 3rd, its 4th to 7th, and so on."""
    return walk.groupby(np.log2(walk.visit).astype(int).to_numpy())[["visit", "count"]].median()


def measures(walk: pd.DataFrame, last: pd.DataFrame) -> dict[str, float]:
    curve = np.log(growth(walk).query("visit >= 4 and 0 < count < inf"))
    return {
        # A bonus that is the same everywhere ranks nothing.
        "rank_correlation": np.nan_to_num(-last.corr("spearman").loc["visits", "bonus"]),
        "growth_exponent": curve.cov().loc["visit", "count"] / curve.visit.var(),
        "share_unpaid": np.isinf(walk["count"]).mean(),
    }


def draw(curves: pd.DataFrame) -> Figure:
    figure, axes = panels(["A clean picture", "With a patch of noise"], width=4.4)
    for axis, (_, rows) in zip(axes, curves.groupby("noise"), strict=True):
        for colour, (name, own) in zip(COLOURS, rows.groupby("bonus", sort=False), strict=False):
            curve = own.groupby(level=0)[["visit", "count"]].median()
            axis.loglog(curve.visit, curve["count"], ".-", color=colour, label=name)
        ends = [1, rows.visit.max()]
        axis.loglog(ends, ends, ":", color="black", label="True count")
        axis.set(xlabel="Visits to the cell", ylabel="Median count (RND: 1/error)")
    axes[1].sharey(axes[0])
    axes[0].autoscale()
    legend_beside(figure, axes[0])
    return figure


def main() -> None:
    parser = parser_for("which_bonus", __doc__)
    parser.add_argument(
        "--seeds", type=size, default=8, help="of the walk, the noise and the bonus"
    )
    parser.add_argument("--frames", type=size, default="20k", help="of each walk")
    options = options_from(parser)
    if options.frames < 1000:
        parser.error("--frames must be at least 1000, so that counts have room to grow.")

    rows, curves = [], []
    for name, bonus in tqdm(BONUSES.items(), unit=" bonuses"):
        run = trial(bonus, options.frames // NUM_ENVS)
        for noise, seed in np.ndindex(2, options.seeds):
            walk, last = run(seed, bool(noise))
            labels = {"bonus": name, "noise": bool(noise), "seed": seed}
            rows.append(labels | measures(walk, last))
            curves.append(growth(walk).assign(**labels))
    table = pd.DataFrame(rows)
    table.to_csv(options.out / "which_bonus.csv", index=False, float_format="%.3g")
    draw(pd.concat(curves)).savefig(options.out / "which_bonus.png")
    by_bonus = table.drop(columns="seed").groupby(["bonus", "noise"], sort=False)
    print(by_bonus.agg(["median", "min", "max"]).round(2).to_string())


if __name__ == "__main__":
    main()
