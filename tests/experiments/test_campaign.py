import pandas as pd
import pytest

from experiments.campaign import finished_table, grow_table


def test_an_interrupted_table_is_made_again_and_a_finished_one_is_not(tmp_path):
    class Torn:
        def to_csv(self, path, index):
            path.write_text("score\n1\n")
            raise KeyboardInterrupt

    path = tmp_path / "part" / "scores.csv"
    with pytest.raises(KeyboardInterrupt):
        finished_table(path, Torn)
    assert finished_table(path, pd.DataFrame, {"score": [1, 2]})["score"].tolist() == [1, 2]
    assert finished_table(path, Torn)["score"].tolist() == [1, 2]


def test_a_table_grows_only_by_the_labels_that_it_lacks(tmp_path):
    path = tmp_path / "scores.csv"
    for task, seed, score in [("a", 1, 10), ("b", 2, 20), ("a", 2, 30), ("a", 1, 99)]:
        grow_table(path, {"task": task, "seed": seed}, pd.DataFrame, {"score": [score]})
    assert path.read_text().split() == ["task,seed,score", "a,1,10", "b,2,20", "a,2,30"]
