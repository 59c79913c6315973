"""Logs that could be read in several ways are read in the right one, or are asked about."""

import numpy as np
import pandas as pd
import pytest

import pseudocount_jax as pc
from pseudocount_jax.cli import main

TOTALS = "variant,visitors,conversions\n"


@pytest.fixture
def decide(tmp_path):
    def decide(log, encoding="utf-8", **settings):
        text = log if isinstance(log, str) else log.to_csv(index=False)
        (path := tmp_path / "my [log]*.csv").write_bytes(text.encode(encoding))
        return pc.report.decide(path, **settings)

    return decide


def daily(dates, *, running=False):
    """Each day, A has 4 successes and B has 6, of 100 or 90 trials."""
    days = pd.DataFrame({"date": np.repeat(dates, 2), "variant": ["A", "B"] * len(dates)})
    days = days.assign(visitors=np.resize([100, 100, 90, 90], len(days)), wins=[4, 6] * len(dates))
    sums = days.groupby("variant")[["visitors", "wins"]].cumsum()
    return days.assign(**sums) if running else days


def visits(name):
    """Ten users in each arm come ten times. Three of A's always convert, and five of B's once."""
    user, time = np.divmod(np.arange(200), 10)
    won = (user < 3) | ((user >= 15) & (time == 0))
    return pd.DataFrame(
        {name: user * 7, "arm": np.where(user < 10, "A", "B"), "converted": 1 * won}
    )


MARCH = [f"3/{day}/2026" for day in range(1, 15)]


@pytest.mark.parametrize(
    ("log", "settings", "trials", "successes"),
    [
        ("arm,converted,count\nA,0,90\nA,1,10\nB,1,30\nB,0,20\n", {}, [100, 50], [10, 30]),
        ("arm,converted,users\nA,no,90\nA,yes,10\nB,yes,30\nB,no,20\n", {}, [100, 50], [10, 30]),
        ("arm,converted,k\nA,0,90\nA,1,10\nB,1,50\n", {"count_column": "k"}, [100, 50], [10, 50]),
        (TOTALS + "A,12.000,3\nB,15.000,11\n", {}, [12_000, 15_000], [3, 11]),
        (TOTALS + "A,12.000,3.000\nB,15.000,1.000\n", {"decimal_mark": "."}, [12, 15], [3, 1]),
        (TOTALS + "A,40,2\nB,39,4\nGrand total,77,6\n", {}, [40, 39], [2, 4]),
        (TOTALS + "A,40,2\nB,39,4\n" + TOTALS + "A,30,3\n", {}, [70, 39], [5, 4]),
        (TOTALS + "A,40,2\nB,39,4\nAll,77,6\n", {"arms": ["A", "B"]}, [40, 39], [2, 4]),
        (TOTALS + "A,40,\nB,39,4\n", {"empty_is_zero": True}, [40, 39], [0, 4]),
        ("os,arm,n,wins\nios,A,9,1\nmac,A,5,2\nAll,A,14,3\nios,B,7,1\n", {}, [14, 7], [3, 1]),
        ("client,arm,n,wins\nall,A,9,1\nall,B,7,1\n", {}, [9, 7], [1, 1]),
        ("arm,visitors,conversion rate\nA,1000,5.2%\nB,500,0.8 %\n", {}, [1000, 500], [52, 4]),
        ("arm;visitors;CTR (%)\nA;1000;0,5\nB;500;0,8\n", {}, [1000, 500], [5, 4]),
        (daily(MARCH), {}, [1330] * 2, [56, 84]),
        (
            daily(MARCH, running=True).sort_values("date"),
            {"running_totals": True},
            [1330] * 2,
            [56, 84],
        ),
        (daily(MARCH).assign(revenue=9.5), {"successes_column": "wins"}, [1330] * 2, [56, 84]),
        (visits("userId"), {"per_user": "max"}, [10, 10], [3, 5]),
        (visits("who"), {"per_user": "max", "user_column": "who"}, [10, 10], [3, 5]),
        (visits("user_id"), {"one_trial_a_row": True}, [100, 100], [30, 5]),
    ],
)
def test_the_trials_and_successes_that_are_read(decide, log, settings, trials, successes):
    arms = decide(log, **settings).arms
    assert arms.trials.tolist() == trials
    np.testing.assert_allclose(arms.estimate * (arms.trials + 2) - 1, successes, atol=1e-9)


def with_a_correction(log):
    return log.assign(visitors=log.visitors - 150 * (log.date == "3/7/2026"))


@pytest.mark.parametrize(
    ("log", "settings", "flag"),
    [
        ("user,arm,sessions,clicks,converted\nu,A,4,1,0\nv,B,2,0,1\n", {}, "`reward_column`"),
        ("arm,converted,purchased\nA,1,0\nB,0,1\n", {}, "`reward_column`"),
        (daily(MARCH).assign(revenue=9.5), {}, "`successes_column`"),
        (daily(MARCH).assign(revenue=9.5), {"reward_column": "revenue"}, "`one_trial_a_row"),
        (daily(MARCH)[["date", "variant"]].assign(revenue=9.5), {}, "`one_trial_a_row"),
        ("arm,converted,Anzahl\nA,0,90\nA,1,10\nB,1,30\nB,0,20\n", {}, "`count_column`"),
        (daily(MARCH, running=True).sort_values("date"), {}, "`running_totals"),
        (
            daily(MARCH, running=True).drop(columns="date").sample(frac=1, random_state=0),
            {},
            "`running",
        ),
        (with_a_correction(daily(MARCH, running=True)), {}, "`running_totals"),
        (pd.concat([daily(MARCH), daily(MARCH)[:1]]), {}, "copies"),
        (visits("who"), {}, "`user_column`"),
        (TOTALS + "A,12.000,3.000\nB,15.000,1.000\n", {}, "`decimal_mark`"),
        (TOTALS + "A,40,2\nB,39,4\nAll users,77,6\n", {}, "`arms`"),
        (TOTALS + "A,40,2\nB,39,4\nYhteensä,79,6\n", {}, "`arms`"),
        (TOTALS + "A,40,\nB,39,4\n", {}, "row 2 .* `empty_is_zero"),
        (TOTALS + "A,40,5%\nB,39,4%\n", {}, "`rate_column`"),
        ("arm,visitors,rate\nA,1000,0.5\nB,500,0.8\n", {}, "Write them with %"),
        ("arm,revenue\nA,$5\nB,€4\n", {}, "mixes"),
    ],
)
def test_what_is_in_doubt_is_asked_about(decide, log, settings, flag):
    with pytest.raises(pc.InputError, match=flag):
        decide(log, **settings)


def test_a_user_is_one_trial(decide):
    found = decide(visits("user_id"))
    assert found.reading.startswith("Each 'user_id' is one user")
    assert (found.arms.trials.tolist(), found.may_stop) == ([10, 10], False)
    np.testing.assert_allclose(found.arms.estimate, [0.3, 0.05])
    many = pd.concat(
        [visits("user_id").assign(user_id=lambda t, n=n: t.user_id + n / 100) for n in range(50)]
    )
    with pytest.raises(pc.InputError, match=r"'B' does if .* the max .* `per_user`"):
        decide(many)
    assert decide(many, per_user="mean").may_stop


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y 08:00", "%d %b %Y", "Day %j"])
def test_time_goes_by_the_dates(decide, form):
    log = daily(pd.date_range("2026-02-25", periods=8).strftime(form))
    past = decide(log[::-1]).over_time
    assert past.trials.unique().tolist() == [200, 380, 580, 760, 960, 1140, 1340, 1520]


def test_dates_whose_order_is_in_doubt_are_not_drawn(decide):
    found = decide(daily(["01/02/2026", "02/01/2026", "03/01/2026"]), add_rows=True)
    assert found.over_time.empty
    assert "the day or the month" in found.notes[0]


@pytest.mark.parametrize(
    "cells",
    [
        ["$1,200.50", "$20.00", "($3.00)", "-$4"],
        ["1.200,50 €", "20 €", "-3,00 €", "−4 €"],
        ["120050%", "2000 %", "-300%", "-400%"],
    ],
)
def test_amounts_with_units(decide, cells):
    arms = decide(pd.DataFrame({"arm": list("AABB"), "revenue": cells})).arms
    assert arms.estimate.tolist() == [610.25, -3.5]


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        (["Контроль", "Новая"], "cp1251"),
        (["stara wersja", "nowy układ"], "cp1250"),
        (["contrôle", "nouvelle été"], "cp1252"),
    ],
)
def test_names_in_a_windows_file(decide, names, encoding):
    assert decide(TOTALS + "{},50,2\n{},50,4\n".format(*names), encoding).arms.arm.tolist() == names


def test_the_command_says_first_what_it_read(tmp_path, capsys):
    (log := tmp_path / "log.csv").write_text(TOTALS + "old,5000,300\nnew,5000,200\n(not set),1,0\n")
    flags = ["--lower-is-better", "--arms", "old", "new", "--out", str(tmp_path / "out")]
    assert main(["potential", str(log), *flags]) == 0
    first, *_, last = capsys.readouterr().out.splitlines()
    assert first.endswith("the reward is 'conversions' out of 'visitors', and lower is better.")
    assert last.startswith("You may stop, and choose 'new'")


def test_a_switch_may_stand_before_the_file(tmp_path, capsys):
    (log := tmp_path / "log.csv").write_text(TOTALS + "A,9000,400\nB,9000,600\n")
    assert main(["potential", "--lower-is-better", str(log), "--out", str(tmp_path)]) == 0
    assert "You may stop, and choose 'A'" in capsys.readouterr().out
