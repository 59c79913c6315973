"""Figure 3 of Bellemare et al.: Montezuma's rooms, as seen with and without the bonus."""

import pseudocount_jax as pc
from experiments.campaign import parser_for

BONUSES = {"No bonus": "none", "With bonus": "cts"}


def main() -> None:
    parser = parser_for("known_world", __doc__)
    parser.add_argument("--agent", default="dqn")
    parser.add_argument("--preset", default="paper")
    parser.add_argument("--frames", default="50M", help="frames of each seed")
    parser.add_argument("--seeds", default=1, help="seeds of each method")
    parser.add_argument("--first-seed", default=0)
    settings = vars(parser.parse_args())
    out = settings.pop("out")

    runs = {
        label: pc.runs.train(out=out / bonus, env="MontezumaRevenge", bonus=bonus, **settings)
        for label, bonus in BONUSES.items()
    }
    pc.report.known_world(runs).savefig(out / "known_world.png")
    for label, results in runs.items():
        print(f"{label}: rooms {[len(results.room_pictures(seed)) for seed in results.seeds]}")


if __name__ == "__main__":
    main()
