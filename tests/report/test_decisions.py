import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pseudocount_jax as pc
from pseudocount_jax.cli import main
from pseudocount_jax.user_tables import reader
from tests.potential import bandit_oracles as oracles

CLEAN = "arm,reward\nÄ,1\nB,0\nÄ,0\nB,0\nÄ,1\n"


@pytest.fixture
def decide(tmp_path):
    def decide(content, **settings):
        path = tmp_path / "log.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return pc.report.decide(path, **settings)

    return decide


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        (CLEAN, {}),
        (CLEAN.encode("utf-8-sig"), {}),
        (CLEAN.encode("cp1252"), {}),
        (CLEAN.replace(",", "\t").encode("utf-16"), {}),
        (CLEAN.replace("\n", "\r"), {}),
        (CLEAN.replace("\n", ",\r\n").strip(), {}),
        (
            'The "arm, reward test\nsep=;\n;;\nID;Variant;Converted\n1;Ä;TRUE\n\n2; B ;no\n;;\n'
            '3;A\u0308;0,0\n4;"B";False\n5;Ä;Yes\n',
            {},
        ),
        (
            CLEAN.replace("arm,reward", "Page Name,bought"),
            {"arm_column": "page_name", "reward_column": "Bought"},
        ),
        ("arm,trials,successes\nÄ,3,2\nB,2,0\n", {}),
        ("arm,successes,failures\nÄ,2,1\nB,0,2\nTotal,2,3\n", {}),
        ("arm,n,reward\nÄ,3.0,2\nB,2,0\n", {"successes_column": "reward"}),
        ("arm,n,wins\nÄ,2,1\nB,2,0\nÄ,1,1\n", {"add_rows": True}),
    ],
)
def test_a_log_as_people_save_it(decide, content, settings):
    arms = decide(content, **settings).arms
    assert arms.arm.tolist() == ["Ä", "B"]
    assert arms.trials.tolist() == [3, 2]
    np.testing.assert_allclose(arms.estimate, [3 / 5, 1 / 4])
    np.testing.assert_allclose(arms.probability_best, [31 / 35, 4 / 35], rtol=1e-5)


@pytest.mark.parametrize(
    "totals", ['A,"12,500",900\nB,1000,9', "A;12.500;900\nB;1.000;9", "A;12 500;900\nB;1,000;9"]
)
def test_counts_with_thousands(decide, totals):
    header = "arm;trials;successes\n".replace(";", totals[1])
    assert decide(header + totals).arms.trials.tolist() == [12_500, 1000]


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("", {}, "no header"),
        ("A,1\nB,0\n", {}, "`arm_column`"),
        (b"PK\x03\x04\x00\x00\x08\x00\xff\x81", {}, "workbook, such as .xlsx"),
        ("arm,reward\n", {}, "two arms or more"),
        ("arm,reward\nA,1\n", {}, "two arms or more"),
        ("title\narm,reward\nA,1\n\nB,maybe\n", {}, "row 5 .* 'maybe' is not one number"),
        ("arm,reward\nA,1\nB,\n", {}, "row 3 has no number under 'reward'"),
        ("arm,reward\nA,1\nB\n", {}, "row 3 has no number"),
        ("arm,reward\nA,1\nB,inf\n", {}, "row 3 has no number"),
        ("arm,reward\nA,1\nB,1e30\n", {}, "row 3 has a number beyond"),
        ("arm,reward\nA,1\n ,0\n", {}, "row 3 names no arm"),
        ("arm,reward\nA,1,5\nB,0\n", {}, "row 2 has more cells"),
        ("arm,reward\nA,1\nB,0,5,5\n", {}, "row 3 has more cells"),
        ('arm,reward\nA,1\n"B,0\nA,1\n', {}, "row 3 opens a quote"),
        ("arm;reward\nA;1.250\nB;0\n", {}, "row 2 .* decimals or thousands"),
        ("arm,reward\nA,1\nB,2\n", {"model": "bernoulli"}, "Row 3 has a reward of 2"),
        ("arm,reward\nA,1\nB,2\n", {"prior": "1 9"}, "`prior` is for rewards of 0 or 1"),
        ("arm,reward\nA,10\nB,20\n", {}, "noise is unknown"),
        ("arm,trials,successes\nA,5,1\nB,5,6\n", {}, "row 3 has more successes than trials"),
        ("arm,trials,successes\nA,5,0.2\nB,5,1\n", {}, "row 2 .* not rates"),
        ("arm,trials,successes\nA,5,1\nB,5,2\nA,9,3\n", {}, "row 4 .* running totals"),
        ("arm,n,mean,std\nA,5,1,1\nB,0,0,0\n", {}, "'B', in row 3, has no trials"),
        ("arm,n,mean,std\nA,5,1,1\nB,5,0,-1\n", {}, "row 3 has a negative"),
        ("arm,visitors,converted\nA,5,1\nB,5,1\n", {}, "`successes_column`.* `one_trial_a_row"),
        ("group,variant,reward\nx,A,1\n", {}, "Give `arm_column`"),
        ("arm,reward,reward\nA,1,0\n", {}, "Give `reward_column`"),
        ("arm,score\nA,1\n", {}, "give `reward_column`"),
        (CLEAN, {"arm_column": "page"}, "no column 'page'"),
        (CLEAN, {"arm_column": "arm", "reward_column": "arm"}, "two flags"),
        (CLEAN, {"tolerance": 0}, "above 0"),
        (CLEAN, {"prior": [0, 1]}, "above 0"),
        (CLEAN, {"tolerence": 1}, "'tolerance'"),
    ],
)
def test_a_faulty_log_is_refused_and_nothing_written(decide, tmp_path, content, settings, message):
    with pytest.raises(pc.InputError, match=message):
        decide(content, out=tmp_path / "out", **settings)
    assert not (tmp_path / "out").exists()


def test_pieces_and_a_short_head_change_nothing_and_the_past_is_the_logs_start(decide, monkeypatch):
    rng = np.random.default_rng(0)
    log = pd.DataFrame(
        {"arm": [*"é" * 30, *rng.choice(["é", "B"], 470)], "reward": rng.integers(0, 2, 500)}
    )
    whole = decide(log.to_csv())
    for head in (39, 40, 41):
        monkeypatch.setattr(reader, "_PIECE", head)
        pd.testing.assert_frame_equal(decide(log.to_csv()).over_time, whole.over_time)
    for trials in (10, 100, 500):
        seen = (
            log[:trials]
            .groupby("arm")
            .reward.agg(["sum", "size"])
            .reindex(["é", "B"], fill_value=0)
        )
        _, losses = oracles.bernoulli_decisions(1 + seen["sum"], 1 + seen["size"] - seen["sum"])
        found = whole.over_time.query("trials == @trials").expected_loss
        np.testing.assert_allclose(found, losses, rtol=1e-4)


def test_other_rewards_are_gaussian_by_the_row_or_in_totals(decide):
    rewards = 1e6 + np.random.default_rng(0).normal([0, 0.002], [0.01, 0.03], (200, 2))
    log = pd.DataFrame({"arm": ["A", "B"] * 200, "reward": rewards.ravel()})
    totals = log.groupby("arm").reward.agg(["size", "mean", "std"])
    errors = stats.sem(rewards)
    lead, spread = np.diff(rewards.mean(axis=0)).item(), np.hypot(*errors)
    loss = spread * stats.norm.pdf(lead / spread) - lead * stats.norm.sf(lead / spread)
    for found in (
        decide(log.to_csv(sep=";", decimal=",")),
        decide(totals.to_csv(), trials_column="size"),
    ):
        assert found.model == "gaussian"
        np.testing.assert_allclose(found.arms.high - found.arms.estimate, 1.95996 * errors, 1e-4)
        np.testing.assert_allclose(found.arms.expected_loss, [loss + lead, loss], rtol=1e-4)


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("arm,trials,successes\nA,50,9\nB,0,0\n", "no trials of 'B'"),
        ("arm,trials,successes\nA,53000,2650\nB,47000,2500\n", "not even by chance"),
        ("arm,trials,successes\nA,5e9,2e9\nB,5000,5\n", "'A' were rounded"),
        ("arm,reward\nA,1\na,0\n", "differ only in case"),
        ("arm,reward\nA,1\nA,0\nB,1\n", "sorted by arm"),
        ("arm,reward\nA,1\nB,0.1\nA,2\nB,0.1\nB,0.1\n", "All rewards of 'B' are equal"),
        ("arm,reward\nA,1\nB,0\nA,2\n", "Row 4 has a reward of 2, so the model is Gaussian"),
        ("arm,n,wins\nA,9,1\nB,9,3\nA,9,2\nB,9,1\n", "added up"),
    ],
)
def test_what_was_assumed_is_said(decide, content, note):
    assert note in " ".join(decide(content).notes)


def test_a_lone_sign_in_utf_8_is_not_read_as_another_encoding(decide):
    arms = decide("arm,trials,mean,std\nA,12000,1234.5,20.25\nB,1500,−3.75,0.5\n").arms
    assert arms.estimate.tolist() == [1234.5, -3.75]


def test_a_dead_heat_stops_only_under_a_wide_tolerance(decide):
    heat = "arm,trials,successes\nA,10000,1000\nB,10000,1000\n"
    assert decide(heat).verdict.startswith("Keep testing")
    assert decide(heat, tolerance=0.002).may_stop


def test_a_prior_and_mineps_arm(decide):
    found = decide("arm,trials,successes\nA,1000,110\nB,20,2\n", prior="2 18")
    np.testing.assert_allclose(found.arms.low, stats.beta.ppf(0.025, [112, 4], [908, 36]))
    assert (found.choice, found.next_arm) == ("A", "B")


def test_the_command_keeps_names_as_text_and_leaves_no_stale_figure(tmp_path, capsys):
    log, out = tmp_path / "log.csv", tmp_path / "out"
    log.write_text("arm,reward\n" + "=1+1,1\n_$\\bad{$,0\n" * 30)
    assert main(["potential", str(log), "--out", str(out)]) == 0
    assert capsys.readouterr().out.splitlines()[-1].startswith("You may stop, and choose '=1+1'")
    assert pd.read_csv(out / "decision.csv").arm.tolist() == ["'=1+1", "_$\\bad{$"]
    assert (out / "decision_over_time.png").exists()

    log.write_text("arm,trials,successes\n01,5,1\nNA,5,2\n")
    assert main(["potential", str(log), "--out", str(out)]) == 0
    assert {path.stem for path in out.iterdir()} == {"decision", "posteriors"}
    assert [row[:3] for row in (out / "decision.csv").read_text().split()] == ["arm", "01,", "NA,"]
    assert main(["potential", str(out / "decision.csv"), "--out", str(out)]) == 2
    assert "would overwrite" in capsys.readouterr().err
