"""Grids, published scores and LaTeX."""

import pytest

import pseudocount_jax as pc
from pseudocount_jax.cli import main
from pseudocount_jax.envs.games import loose_key
from pseudocount_jax.report import paper_figures
from pseudocount_jax.report.grid_figures import grid_figure
from pseudocount_jax.report.latex import escaped
from pseudocount_jax.report.published import read_published
from tests.report.folders import write_run

compare, GAME = pc.report.compare, "MontezumaRevenge"
# The first two seeds favour β = 1, and all four β = 0.1.
SCORES = {(0.1, 1): [0, 0, 9, 9], (1.0, 1): [4, 4, 0, 4], (0.1, 2): [1, 1, 1, 1], (1.0, 2): [0] * 4}


@pytest.fixture
def sweep(tmp_path):
    for (beta, epochs), scores in SCORES.items():
        own = {"beta": beta, "epochs": epochs, "label": f"R&D, 5%, beta={beta}, epochs={epochs}"}
        write_run(tmp_path / "runs" / f"{beta}-{epochs}", scores, env=GAME, **own)
    write_run(tmp_path / "runs" / "plain", [2, 2], env=GAME, bonus="none", label="[plain]")
    return tmp_path / "runs"


@pytest.fixture
def drawn(monkeypatch):
    figures, draw = [], paper_figures.curves_by_game
    monkeypatch.setattr(
        paper_figures, "curves_by_game", lambda *a: figures.append(draw(*a)) or figures[-1]
    )
    return figures


def best(comparison):
    row, plain = comparison.best.itertuples()
    assert (plain.method, plain.scored_on, plain.picked_on, plain.score) == (
        "[plain]",
        "0 1",
        "",
        2,
    )
    setting = row.setting.removeprefix("R&D, 5%, ")
    return setting, row.picked_on, row.scored_on, row.held_out, row.score


def test_no_seed_is_scored_under_a_setting_that_it_helped_to_pick(sweep):
    # Without seed 0 or 1, β = 0.1 leads, and they score 0. Without 2, β = 1 does, and it scores 0.
    assert best(compare(sweep)) == ("beta=0.1, epochs=1", "0 1 2 3", "0 1 2 3", True, 9 / 4)
    assert best(compare(sweep, tuning_seeds=2)) == ("beta=1.0, epochs=1", "0 1", "2 3", True, 2)
    with pytest.raises(pc.InputError, match="no seed to be scored on"):
        compare(sweep, tuning_seeds=4)
    again = {"beta": 0.1, "epochs": 1, "label": "R&D, 5%, beta=0.1, epochs=1", "first_seed": 9}
    write_run(sweep / "again", [-9, -7], env=GAME, **again)
    assert best(compare(sweep)) == ("beta=0.1, epochs=1", "0 1 2 3", "9 10", True, -8)


def test_the_curves_of_the_best_setting_are_of_its_held_out_seeds(sweep, tmp_path, drawn):
    compare(sweep, tuning_seeds=3, out=tmp_path / "paper")
    assert [line.get_ydata()[-1] for line in drawn[-1].axes[0].lines] == [9, 2]
    assert [line.get_ydata()[-1] for line in drawn[0].axes[0].lines] == [4.5, 1, 3, 0, 2]


def test_a_method_keeps_its_look_and_its_curve_ends_at_its_score(sweep, tmp_path, drawn):
    compare(sweep, out=tmp_path / "paper")
    every, at_best = (figure.axes[0].lines for figure in (drawn[0], drawn[-1]))
    assert [line.get_ydata()[-1] for line in at_best] == [9 / 4, 2]
    assert every[-1].get_color() == at_best[-1].get_color() != at_best[0].get_color()
    assert "[plain] is scored on the 2 seeds 0 1." in (tmp_path / "paper/best.tex").read_text()


def test_a_tie_is_no_win_and_one_seed_gives_no_score(tmp_path):
    for beta in (2, 10):
        write_run(tmp_path / "runs" / str(beta), [3], beta=beta)
    (row,) = compare(tmp_path / "runs", out=tmp_path).best.itertuples()
    assert (row.setting, row.tied, row.held_out, row.seeds) == ("beta=2 or beta=10", True, False, 0)
    assert "tie for the best: beta=2 or beta=10" in (tmp_path / "best.tex").read_text()


def test_runs_without_labels_make_a_grid_and_different_bonuses_do_not(tmp_path):
    for beta in (2, 10):
        write_run(tmp_path / f"cts{beta}", [beta], beta=beta)
    write_run(tmp_path / "rnd", [5], bonus="rnd", beta=3)
    grid = compare(tmp_path).grid
    assert grid[["method", "value", "score"]].to_numpy().tolist() == [
        ["bonus=cts", n, n] for n in (2, 10)
    ]


def test_an_axis_shows_the_best_of_the_other_axes_and_the_baselines(sweep):
    got = compare(sweep)
    figure = grid_figure(
        "beta", got.grid[got.grid["axis"] == "beta"], got.summary[-1:], ["R&D, 5%", "[plain]"]
    )
    line, dots, level = (each.get_xydata().tolist() for each in figure.axes[0].lines)
    assert (line, dots) == ([[0.1, 4.5], [1, 3]], [[0.1, 1], [1, 0]])
    assert level[0][1] == 2


CLEAN = "game,method,score,frames\nmontezuma_revenge,None,2461.5,50000000\nPong,A3C+,-0.125,\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (
            "Game;Method;Score;Frames\r\nMontezuma’s Revenge;None;2.461,5;50.000.000\r\n"
            "Pong;A3C+;-0,125;\r\n",
            "cp1252",
        ),
        (
            "score\tgame\tmethod\tframe\n2 461.5\tALE/MontezumaRevenge-v5\tNone\t5E+07\n"
            "−0.125\tpong\tA3C+\t\n",
            "utf-16",
        ),
        (
            "Table 2,,\n\ngame, method, score, frames\n"
            '"Montezuma\'s Revenge",None,"2,461.5","50,000,000"\n,,,\nPong,A3C+,-.125',
            "utf-8-sig",
        ),
        (
            "sep=;\ngame;method;score;frames;\nMontezumaRevengeNoFrameskip-v4 ;None;2461,5;50m;\n"
            "PONG;A3C+;-0,125;;",
            "utf-8",
        ),
        (CLEAN.replace("game,method,score", "Environment,Algorithm,Mean Return"), "utf-8"),
    ],
)
def test_published_scores_read_the_same_however_they_were_saved(text, encoding, tmp_path):
    def read(content):
        (tmp_path / "theirs.csv").write_bytes(content)
        rows = read_published(tmp_path / "theirs.csv")
        return rows.assign(game=rows["game"].map(loose_key)).to_numpy().tolist()

    assert read(CLEAN.encode())[0] == ["montezumarevenge", "None", 2461.5, 50_000_000, "", ""]
    assert read(text.encode(encoding)) == read(CLEAN.encode())


@pytest.mark.parametrize(
    ("rows", "scores"),
    [
        ('game,method,score\na,m,"2,461"\nb,m,2.461', [2461, 2.461]),
        ("game;method;score\na;m;2,461\nb;m;1.5", [2461, 1.5]),
        ("game;method;score\na;m;2,461\nb;m;1,5\nc;m;2.461", [2.461, 1.5, 2461]),
    ],
)
def test_the_rest_of_a_table_tells_thousands_from_decimals(rows, scores, tmp_path):
    (tmp_path / "theirs.csv").write_text(rows)
    assert read_published(tmp_path / "theirs.csv")["score"].tolist() == scores


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("game,score\nPong,1", "column 'method'"),
        ("game;method;score\nPong;a;2,461", "decimals or thousands"),
        ("game,method,score\nPong,a,2,461", "more cells"),
        ("game,method,score\nPong,a,3 ± 1", "not one number"),
        ("game,method,score\n,a,1", "row 2 needs both"),
        ("game,method,score,frames\nPong,a,1,many", "frames"),
    ],
)
def test_unclear_published_scores_are_refused(text, message, tmp_path):
    (tmp_path / "theirs.csv").write_text(text, "utf-8")
    with pytest.raises(pc.InputError, match=message):
        read_published(tmp_path / "theirs.csv")


def test_a_column_for_each_method_and_a_repeat_only_in_a_game_that_we_ran(sweep, tmp_path, drawn):
    names = ["Łódź", "większy błąd", *(f"m{index}" for index in range(38))]
    rows = [["Game", *names], ["Montezuma", *range(40)], *[["Pong", *range(40)]] * 2]
    (theirs := tmp_path / "theirs.csv").write_text(
        "\n".join(";".join(map(str, row)) for row in rows), "cp1250"
    )
    found = compare(sweep, published=theirs, out=tmp_path / "paper").published
    assert (found["method"].tolist(), found["score"].tolist()) == (names, list(range(40)))
    assert [line.get_ydata()[0] for line in drawn[0].axes[0].lines[5:]] == list(range(34, 40))
    assert drawn[0].get_figheight() < 5
    theirs.write_text("Algorithm,Montezuma,Pong,Note\nDQN,5,6,theirs\n")
    assert compare(sweep, published=theirs).published[["method", "score"]].values.tolist() == [
        ["DQN", 5]
    ]
    theirs.write_text("game,method,score\nMontezuma,a,1\nmontezuma_revenge,a,2")
    with pytest.raises(pc.InputError, match="several scores of a"):
        compare(sweep, published=theirs)


@pytest.mark.parametrize(
    "names",
    [
        ("MsPacman", "Ms. Pac-Man"),
        ("Qbert", "Q*bert"),
        ("YarsRevenge", "Yar's Revenge"),
        ("Breakout-MinAtar", "MinAtar/Breakout-v1"),
        ("MountainCar-v0", "Mountain Car"),
        ("DeepSea-bsuite", "deep_sea"),
        ("mylab:corridor", "Corridor"),
    ],
)
def test_spellings_of_a_game(names):
    assert len({loose_key(name) for name in (*names, "Breakout")}) == 2


def test_the_command_puts_published_scores_beside_ours_and_into_nothing_else(
    sweep, tmp_path, drawn
):
    (theirs := tmp_path / "published.csv").write_text(
        "game,method,score,frames,seed,source\n"
        "Montezuma's Revenge,=DQN_CTS,10,50M,0,B. 2016\n"
        "montezuma_revenge,=DQN_CTS,30,50M,1,B. 2016\n"
        "Montezuma's Revenge,short,7,500,,\nMontezuma's Revenge,blank,-,,,\nVenture,short,1,,,\n"
    )
    assert main(["report", str(sweep), "--published", str(theirs), "--out", str(tmp_path)]) == 0
    level, point = (line.get_xydata().tolist() for line in drawn[0].axes[0].lines[-2:])
    assert (level[0][1], point) == (20, [[500, 7]])
    legend = [text.get_text().replace("\n", " ") for text in drawn[0].legends[0].get_texts()]
    assert legend[-2:] == ["=DQN_CTS (published, B. 2016, 50M frames)", "short (published)"]
    assert (
        f"{GAME},'=DQN_CTS,B. 2016,50000000,2,20,10,30"
        in (tmp_path / "published_summary.csv").read_text()
    )
    assert "DQN" not in (tmp_path / "summary.csv").read_text() + (tmp_path / "iqm.csv").read_text()
    said = (tmp_path / "report.md").read_text("utf-8")
    assert "that game: Venture" in said
    assert f"no score: {GAME}, blank" in said
    rows = [" ".join(line.split()) for line in (tmp_path / "best.tex").read_text().splitlines()]
    assert r"R\&D, 5\% & $2.25$ {\scriptsize $[0, 6.75]$} \\" in rows
    assert r"{[}plain] & $2$ {\scriptsize $[2, 2]$} \\" in rows
    assert r"short (published, 500 frames) & $7$ \\" in rows
    assert {"grid_beta.pdf", "grid_epochs.png", "summary.tex"} <= {
        p.name for p in tmp_path.iterdir()
    }

    compare(sweep / "plain", out=tmp_path)
    assert [path.name for path in tmp_path.glob("[gbp]*")] == ["published.csv"]
    with pytest.raises(pc.InputError, match="would overwrite"):
        compare(sweep, out=tmp_path, published=theirs.rename(tmp_path / "scores.csv"))


def test_latex_is_escaped():
    assert escaped(r"\input{a}~β--Λ_1") == (
        r"\textbackslash{}input\{a\}\textasciitilde{}$\beta$-{}-$\Lambda$\_1"
    )
