"""The comparison's reported seeds, as means with their intervals."""

import pandas as pd

from experiments.comparison.protocol import REPORTED_SEEDS
from experiments.comparison.tasks import TASKS
from pseudocount_jax.report import statistics

ALL = "all-tasks"


def overlaid(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """A bonus's rows on a task all come from the last table that has any."""
    rows = pd.concat([table.assign(table=at) for at, table in enumerate(tables)], ignore_index=True)
    is_last = rows.table == rows.groupby(["task", "bonus"]).table.transform("max")
    return rows[is_last].drop(columns="table").sort_values(["task", "bonus"], kind="stable")


def summarise(table: pd.DataFrame) -> pd.DataFrame:
    """By bonus, task and measure, the mean over seeds with its 95% bootstrap interval.

    The bonuses come by their mean score, best first. One that lacks a task has nothing for `ALL`,
    and comes last.
    """
    reported = table[table.seed.isin(REPORTED_SEEDS)]
    rewarded = [name for name, task in TASKS.items() if task.has_reward]
    rows = []
    for measure, tasks in (("score", rewarded), ("coverage", list(TASKS))):
        for bonus, own in reported.groupby("bonus"):
            by_seed = own.pivot(index="seed", columns="task", values=measure).filter(tasks)
            if len(by_seed.columns) == len(tasks):
                by_seed[ALL] = by_seed.mean(axis=1, skipna=False)
            for task, values in by_seed.items():
                rows.append((bonus, task, measure, *map(float, statistics.mean(values.to_numpy()))))
    summary = pd.DataFrame(rows, columns=["bonus", "task", "measure", "mean", "low", "high"])
    overall = summary[(summary.task == ALL) & (summary.measure == "score")].set_index("bonus")
    return summary.sort_values(
        "bonus", key=lambda bonuses: -bonuses.map(overall["mean"]), kind="stable"
    )


def as_markdown(summary: pd.DataFrame) -> str:
    """Each cell has the score, and the coverage in brackets."""
    means = summary.set_index(["measure", "bonus", "task"])["mean"]
    scores, shares = means["score"].map("{:.2f}".format), means["coverage"].map("({:.0%})".format)
    cells = (scores.reindex(shares.index, fill_value="") + " " + shares).str.strip().unstack()
    cells = cells.reindex(summary.bonus.unique(), columns=[*TASKS, ALL]).fillna("")
    rows = [["Bonus", *cells], ["---"] * (1 + len(cells.columns))]
    rows += [[f"`{bonus}`", *own] for bonus, own in cells.iterrows()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
