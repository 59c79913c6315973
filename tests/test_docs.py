import contextlib
import re
import shlex
import socket
import sys
from pathlib import Path

import pytest

from pseudocount_jax.cli import main
from tests.processes import started

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Given last, so that they win.
SMALL_RUN = ["--seeds=2", "--frames=1k", "--num-envs=8", "--max-episode-steps=20"]
REDUCED = {
    "train": SMALL_RUN,
    "sweep": SMALL_RUN,
    "search": ["--seeds=1", "--frames=6k", "--archive-size=64"],
    "bandits": ["--seeds=2", "--steps=20"],
    "evaluate": [],
    "report": [],
    "potential": [],
}
SLOW_COMMANDS = {
    "README.md",
    "environments.md",
    "long-runs.md",
    "own-parts.md",
    "potential.md",
    "search.md",
    "sweeps.md",
    "training.md",
    "tutorial.md",
    "write-an-agent.md",
}
OF_CI = ("python3", "source", "pip", "pytest", "sphinx-build")
EXTRAS = {
    "envpool": "atari|Montezuma|Venture",
    "gymnax": "gymnax|bsuite|MountainCar",
    "gymnasium": "gymnasium",
    **{
        name: f"(?i)(import|from|env) {name}"
        for name in ("brax", "craftax", "flashbax", "navix", "pgx", "xminigrid")
    },
}


def blocks(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


def pages_with(language, slow=()):
    return [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.name in slow))
        for page in PAGES
        if blocks(page, language)
    ]


def skip_without_extras(text):
    for module, signs in EXTRAS.items():
        if re.search(signs, text):
            pytest.importorskip(module)


def commands(page):
    """The arguments of each `pseudocount`. The rest is what .ci/run itself does."""
    for line in re.split(r"\n|&&", blocks(page, "sh").replace("\\\n", "")):
        program, *arguments = shlex.split(line, comments=True) or ["source"]
        assert Path(program).name in ("pseudocount", *OF_CI), line
        if Path(program).name == "pseudocount":
            smaller = REDUCED[arguments[0]] + ["--tuning-seeds=1"] * ("--tuning-seeds" in arguments)
            # A route is longer than these episodes, and a user's environment sets its own limit.
            if re.search(r"--from-route|--(env|agent) \w+:", line):
                smaller = SMALL_RUN[:-1]
            yield [
                *arguments,
                *smaller,
                *["--network=mlp"] * (smaller == SMALL_RUN and "--network" not in arguments),
            ]


@pytest.mark.parametrize("page", pages_with("python"))
@pytest.mark.usefixtures("broadcasting")
def test_the_examples_run(page, tmp_path, monkeypatch):
    skip_without_extras(blocks(page, "python"))
    monkeypatch.chdir(tmp_path)
    exec(compile(blocks(page, "python"), page.name, "exec"), {})


@pytest.mark.parametrize("page", pages_with("sh", SLOW_COMMANDS))
@pytest.mark.usefixtures("broadcasting")
def test_the_commands_run_at_reduced_size(page, tmp_path, monkeypatch):
    skip_without_extras(blocks(page, "sh"))
    monkeypatch.chdir(tmp_path)
    Path("docs").symlink_to(ROOT / "docs")
    Path("hard.toml").write_text(blocks(page, "toml"))
    for lab in re.findall(r"```python\n(# mylab.py.*?)```", page.read_text("utf-8"), re.DOTALL):
        Path("mylab.py").write_text(lab, "utf-8")
    monkeypatch.delitem(sys.modules, "mylab", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    with contextlib.ExitStack() as stack:
        hosts = []
        for arguments in commands(page):
            if "--coordinator" in arguments:
                here = [f"--coordinator={address}", f"--out={tmp_path / 'shared'}"]
                process = started(*arguments, *here, JAX_COORDINATOR_BIND_ADDRESS=address)
                hosts.append(stack.enter_context(process))
            else:
                assert main(arguments) == 0, arguments
        for host in hosts:
            errors = host.communicate(timeout=400)[1]
            assert host.returncode == 0, errors


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_block_is_of_a_kind_that_runs(page):
    kinds = set(re.findall(r"```(\S*)", page.read_text("utf-8"))[::2])
    assert kinds <= {"python", "sh", "toml", "text", "{toctree}", "{eval-rst}"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", path.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
