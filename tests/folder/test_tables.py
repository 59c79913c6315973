import numpy as np
import pandas as pd
import pytest

import pseudocount_jax as pc
from pseudocount_jax.folder import tables
from tests.report.folders import write_run

CLEAN = "seed,frame,return,length\n0,100,1.5,7\n0,2000,-3,8\n1,100,10,9\n"


def episodes(tmp_path, content):
    folder = write_run(tmp_path / "run", [0, 0])
    (folder / "episodes.csv").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return pc.runs.load(folder).episodes


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace("seed,", "Seed ,"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",,\n") + ",,,,,\n",
        CLEAN.replace("\n", ",,\n").rstrip(),
        '"seed","return","frame","length"\n1,10,1E+02,9\n0,-3.00,2000.0,8\n"0","1.5","100","7"\n',
        CLEAN.encode("utf-16"),
        CLEAN.replace("1.5", '"1,5"'),
        CLEAN.replace("2000", '"2,000"'),
        CLEAN + "1,20",
        CLEAN + "1,200,5,",
        CLEAN + "\0" * 9,
    ],
)
def test_a_saved_again_or_still_growing_table_reads_the_same(text, tmp_path):
    expected = {
        "seed": [0, 0, 1], "frame": [100, 2000, 100], "return": [1.5, -3, 10], "length": [7, 8, 9]
    }  # fmt: skip
    np.testing.assert_equal(episodes(tmp_path, text), expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("1.5", "one"), "in row 2, 'one' is not one number"),
        (CLEAN + "1,200,,8\n", "row 5 has no return"),
        (CLEAN + "1,200,NaN,8\n", "row 5 has no return"),
        (CLEAN + "1,100,10,9\n", "seed 1 at frame 100 twice"),
        (CLEAN.replace("length", "Return"), "two columns 'return'"),
        (CLEAN.replace("1.5", "1,5"), "row 2 has more cells"),
        (CLEAN + ",,2.8,8\n", "row 5 has no seed"),
        (CLEAN + "0.33,733,2.8,8\n", "no whole number"),
        (CLEAN + "2,1,1,1\n", "a seed that config.json has not"),
    ],
)
def test_what_could_be_misread_is_refused(content, message, tmp_path):
    with pytest.raises(pc.InputError, match=message):
        episodes(tmp_path, content)


def test_rows_are_never_appended_to_a_torn_one(tmp_path):
    (tmp_path / "table.csv").write_text("a,b\n1,2\n3,")
    tables.append_rows(tmp_path / "table.csv", pd.DataFrame({"a": [5], "b": [6]}))
    assert (tmp_path / "table.csv").read_text() == "a,b\n1,2\n5,6\n"
