import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

from notebooks.stamp import FOLDER, first_cell, stamped

# Each notebook's reduced size, and how many pictures it shows.
NOTEBOOKS = {
    "1_densities_to_counts": ("WINDOWS = 4", 3),
    "2_your_own_agent": ("SEEDS, SIZE, EPISODES = 2, 4, 12", 2),
    "3_exploration_potential": ("SEEDS, STEPS = 2, 20", 3),
    "4_montezuma": (
        "FRAMES = 2000; SETTINGS |= dict(num_envs=2, log_every=256, max_episode_steps=40,"
        " network='mlp', frame_size=21, cts_size=7); WATCHED_FRAMES, FILMED_STEPS = 640, 10",
        4,
    ),
    "5_your_own_bonus": ("FRAMES, BETAS = 4000, [0.3, 1]", 2),
    "6_search": ("SEEDS, FRAMES = 1, 400", 2),
    "7_a_small_paper": ("SEEDS, FRAMES, SIZES = 1, 1000, [4]", 2),
}


def read(name):
    return nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)


@pytest.mark.notebook
@pytest.mark.parametrize("name", NOTEBOOKS)
def test_it_runs_with_pictures_and_a_progress_bar(name, tmp_path, monkeypatch):
    notebook, (reduced, num_pictures) = read(name), NOTEBOOKS[name]
    (parameters,) = [
        cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ())
    ]
    parameters.source += f"\n{reduced}"
    # A test must never install anything.
    for module in first_cell(notebook).source.splitlines()[-1].split('"')[1::2]:
        pytest.importorskip(module.split(">")[0])
    # Importing EnvPool may set this, and a kernel that inherits it shows no pictures.
    monkeypatch.delenv("MPLBACKEND", raising=False)
    nbclient.execute(notebook, cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    kinds = [kind for output in outputs for kind in output.get("data", ())]
    assert sum(kind.startswith("image/") for kind in kinds) == num_pictures
    assert "application/vnd.jupyter.widget-view+json" in kinds


def test_each_starts_with_the_one_first_cell_and_holds_no_output():
    assert sorted(path.stem for path in FOLDER.glob("*.ipynb")) == list(NOTEBOOKS)
    for notebook in map(read, NOTEBOOKS):
        source = first_cell(notebook).source
        assert source == stamped(source), "Run python notebooks/stamp.py"
        assert not any(cell.get("outputs") for cell in notebook.cells)


@pytest.fixture
def installs(monkeypatch):
    """What the first cell would ask pip for, given SOURCE and the modules that are missing."""

    def run(source, *missing):
        asked, names = [], {}
        exec((FOLDER / "first_cell.py").read_text("utf-8"), names)
        names["SOURCE"] = source
        with monkeypatch.context() as patch:
            for module in missing:
                patch.setitem(sys.modules, module, None)
            done = subprocess.CompletedProcess([], 0)
            patch.setattr(subprocess, "run", lambda command, **_: asked.extend(command[5:]) or done)
            names["install"]("jax>=0.7")
        return asked

    return run


def test_the_first_cell_installs_only_what_is_missing_and_never_by_the_bare_name(installs):
    root, address = Path(FOLDER).parent, "git+https://example.invalid/repo"
    assert installs("nowhere") == []
    assert installs("nowhere", "jax") == ["jax>=0.7"]
    assert installs(str(root), "pseudocount_jax") == [f"pseudocount-jax @ {root.as_uri()}"]
    assert installs(address, "pseudocount_jax") == [f"pseudocount-jax @ {address}"]
    with pytest.raises(FileNotFoundError, match="Set SOURCE"):
        installs("pseudocount-jax", "pseudocount_jax")
