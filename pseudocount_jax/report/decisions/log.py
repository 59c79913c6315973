"""Sums a log up, by arm and over time, in memory that does not grow with it."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from pseudocount_jax.errors import InputError
from pseudocount_jax.potential.curves import record_steps
from pseudocount_jax.report.decisions.columns import find_header
from pseudocount_jax.report.decisions.rows import COUNTS, RowReader, Rows, refuse
from pseudocount_jax.report.user_tables import decoded

_HEAD_BYTES = 2**20
_LARGEST = 1e15
_NAMES_OF_A_SUM = ("total", "totals", "grand total", "sum", "all", "overall")


class Totals(NamedTuple):
    """Each field has an entry for each arm, or for each row."""

    trials: np.ndarray
    rewards: np.ndarray
    squares: np.ndarray  # Σ (reward − mean)²

    @property
    def means(self) -> np.ndarray:
        return self.rewards / np.maximum(self.trials, 1)

    def pooled(self, arm: np.ndarray, num_arms: int) -> "Totals":
        """The entries of each `arm`, as one."""
        sums = Totals(*(np.bincount(arm, field, num_arms) for field in self))
        between = np.bincount(arm, self.trials * (self.means - sums.means[arm]) ** 2, num_arms)
        return sums._replace(squares=sums.squares + between)


@dataclasses.dataclass(frozen=True)
class Log:
    arms: list[str]
    first_rows: list[int]  # of each arm
    history: list[
        Totals
    ]  # after log-spaced rows, if their order could be that of time, and the last
    not_binary: str | None  # what shows that some reward is neither 0 nor 1
    notes: list[str]


def read_log(path: Path, columns: Mapping[str, str], *, add_rows: bool) -> Log:
    if not path.is_file():
        raise InputError(f"{path} is no file. Give the log's CSV file.")
    try:
        with open(path, "rb") as file:
            head = file.read(_HEAD_BYTES)
        if len(head) == _HEAD_BYTES:  # not inside a character, in UTF-8 or UTF-16
            end = max(head.rfind(b"\n"), head.rfind(b"\r"), 0)
            head = head[: end + end % 2]
        text, encoding = decoded(head)
        if "\0" in text:
            raise ValueError("it is not text. Save it as CSV")
        reader = RowReader(find_header(text, columns))
        with open(path, encoding="utf_8" if encoding == "ascii" else encoding) as lines:
            return _summed(reader, reader.pieces(lines), add_rows)
    except UnicodeError:
        raise InputError(f"Cannot read {path}: it is not UTF-8 throughout. Save it so.") from None
    except ValueError as error:
        raise InputError(f"Cannot read {path}: {str(error).strip()}.") from None


def _summed(reader: RowReader, pieces: Iterator[Rows], add_rows: bool) -> Log:
    records, history = record_steps(2**31 - 1), []
    sums = Totals(*np.zeros((3, 0)))
    first_rows: dict[int, int] = {}
    rows, switches, last_arm, not_binary, are_totals = 0, 0, -1, None, False
    for piece in (piece for piece in pieces if len(piece.row)):
        each, are_totals = _totals_of(piece), "reward" not in piece.numbers
        if are_totals and not rows and not add_rows:
            _refuse_running_totals(piece, each)
        not_binary = not_binary or _not_binary(piece)
        firsts = pd.Series(piece.arm, piece.row).drop_duplicates()
        first_rows = dict(zip(firsts, firsts.index, strict=True)) | first_rows
        switches += int(np.count_nonzero(np.diff(piece.arm, prepend=last_arm)))
        due = records[(records > rows) & (records <= rows + len(piece.row))] - rows
        for start, stop in itertools.pairwise(np.unique([0, *due, len(piece.row)])):
            joined = Totals(
                *(np.r_[old, new[start:stop]] for old, new in zip(sums, each, strict=True))
            )
            sums = joined.pooled(np.r_[: len(sums.trials), piece.arm[start:stop]], len(reader.arms))
            history += [sums] * (stop in due)
        rows, last_arm = rows + len(piece.row), piece.arm[-1]

    arms, notes = list(reader.arms), []
    kept = np.ones(len(arms), bool)
    for arm, name in enumerate(arms):
        if are_totals and name.lower() in _NAMES_OF_A_SUM and len(arms) > 2:
            kept[arm] = 2 * sums.trials[arm] != sums.trials.sum()
            notes += [
                f"Row {first_rows[arm]}, {name!r}, is the sum of the others, and was left out."
            ] * (not kept[arm])
    if kept.sum() < 2:
        raise ValueError(f"a decision needs two arms or more, and it has {arms or 'no rows'}")
    if rows > len(arms) and are_totals:
        notes.append("Each arm's rows were added up.")
    if switches == len(arms):
        history = []
        notes += ["The rows are sorted by arm, so nothing is drawn over time."] * (rows > len(arms))
    history = [*(then for then in history if then is not sums), sums]
    return Log(
        arms=list(itertools.compress(arms, kept)),
        first_rows=[first_rows[arm] for arm in np.flatnonzero(kept).tolist()],
        history=[
            Totals(*np.pad(then, [(0, 0), (0, len(arms) - len(then.trials))])[:, kept])
            for then in history
        ],
        not_binary=not_binary,
        notes=notes,
    )


def _totals_of(piece: Rows) -> Totals:
    row, cells = piece.row, piece.numbers
    for role, values in cells.items():
        refuse(
            row,
            abs(values) > _LARGEST,
            f"has a number beyond {_LARGEST:g}. Correct it, or change the unit",
        )
        if role in COUNTS:
            is_no_count = (values < 0) | (values != values.round())
            refuse(
                row,
                is_no_count,
                f"has {role} that are not a whole number of at least 0. Give counts, and not rates",
            )
    if "reward" in cells:
        return Totals(np.ones(len(row)), cells["reward"], np.zeros(len(row)))
    trials = cells["trials"] if "trials" in cells else cells["successes"] + cells["failures"]
    if "mean" in cells:
        refuse(row, cells["std"] < 0, "has a negative standard deviation. Correct it")
        return Totals(trials, trials * cells["mean"], np.maximum(trials - 1, 0) * cells["std"] ** 2)
    successes = cells["successes"]
    refuse(
        row,
        successes > trials,
        "has more successes than trials. Correct it, or check which column is which",
    )
    return Totals(trials, successes, successes * (1 - successes / np.maximum(trials, 1)))


def _not_binary(piece: Rows) -> str | None:
    if "mean" in piece.numbers:
        return "The log has means and deviations"
    rewards = piece.numbers.get("reward", np.zeros(1))
    is_other = (rewards != 0) & (rewards != 1)
    at = is_other.argmax()
    return f"Row {piece.row[at]} has a reward of {rewards[at]:g}" if is_other.any() else None


def _refuse_running_totals(piece: Rows, each: Totals) -> None:
    steps = pd.DataFrame({"trials": each.trials, "rewards": each.rewards}).groupby(piece.arm).diff()
    steps = steps if "successes" in piece.numbers else steps[["trials"]]
    if not (steps < 0).any(axis=None) or not (steps > 0).any(axis=None):
        refuse(
            piece.row,
            steps["trials"].notna().to_numpy(),
            "repeats an arm, and the rows could be running totals. If they are, keep only each"
            " arm's latest row. If they count separate trials, give --add-rows",
        )
