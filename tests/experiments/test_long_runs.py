import pseudocount_jax as pc
from experiments import long_runs
from tests.report.folders import write_run


def test_each_seed_keeps_its_own_curve_as_far_as_it_has_come(tmp_path, monkeypatch):
    monkeypatch.setattr(long_runs, "EVERY", 400)
    game = {"env": "MontezumaRevenge", "first_seed": 300}
    folders = [
        write_run(tmp_path / "a", [1, 2], label="PPO with CTS", reached=[1000, 700], **game),
        write_run(tmp_path / "b", [9], label="DQN", **game),
    ]
    table = long_runs.tabulate(map(pc.runs.load, folders))
    assert table.drop(columns="game").to_numpy().tolist() == [
        ["PPO with CTS", 300, 400, 1, 2],
        ["PPO with CTS", 300, 800, 1, 3],
        ["PPO with CTS", 301, 400, 2, 2],
        ["DQN", 300, 400, 9, 2],
        ["DQN", 300, 800, 9, 3],
    ]
    assert long_runs.best_seed(map(pc.runs.load, folders)) == (folders[0], 301)

    seen = {"DQN": [{1}], "PPO with CTS": [{1, 2}, {1, 0}]}
    ours, dqn, _, scores = long_runs.figure_3(table, seen, list(long_runs.METHODS)).axes
    lines, labels = scores.get_legend_handles_labels()
    assert labels[:2] == ["PPO with CTS", "DQN"]
    assert [line.get_ydata()[-1] for line in lines] == [1, 9, 2461]
    assert [(text.get_position(), text.get_text()) for text in ours.texts] == [
        ((-1, 0.5), "1"),
        ((0, 0.5), "2"),
        ((1, 0.5), "1"),
    ]
    assert ours.get_title() == "PPO with CTS\n3 and 2 rooms"
    assert dqn.get_title() == "DQN\n3 rooms"
