import ast
import re
import subprocess
import sys
from pathlib import Path

import pseudocount_jax as pc

# Each part may import only those before it.
LAYERS = [
    "counts",
    "density",
    "theory",
    "bonus",
    "wrappers",
    "potential",
    "bandits",
    "mdp",
    "envs",
    "search",
    "agents",
    "testing",
    "parts",
    "user_tables",
    "folder",
    "report",
    "runs",
    "sweeps",
    "cli",
]


def test_importing_loads_nothing_heavy_and_makes_no_array():
    program = """
import sys, jax
before = dict(jax.config.values)
import pseudocount_jax as pc
pc.bonus.cts(), pc.bonus.pixelcnn(), pc.bonus.simhash(), pc.bonus.rnd(), pc.wrappers
assert not {"flax", "envpool", "matplotlib", "pandas", "gymnax", "gymnasium"} & set(sys.modules)
assert not jax.live_arrays()
assert all(jax.config.values[name] == value for name, value in before.items())
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_every_public_name_exists():
    for module in [pc, *(getattr(pc, name) for name in pc.__all__)]:
        for name in getattr(module, "__all__", []):
            assert hasattr(module, name)


def test_imports_point_one_way():
    root = Path(pc.__file__).parent
    for path in root.rglob("*.py"):
        part = path.relative_to(root).parts[0].removesuffix(".py")
        if part in ("__init__", "__main__"):
            continue
        later = LAYERS[LAYERS.index(part) + 1 :] if part in LAYERS else LAYERS
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("pseudocount_jax"):
                imported = {f"{node.module}.{name.name}".split(".")[1] for name in node.names}
                assert not imported & set(later), f"{path} imports {imported}"


def sources():
    root = Path(pc.__file__).parent
    return {path.relative_to(root): path.read_text("utf-8") for path in root.rglob("*.py")}


def test_no_two_classes_share_a_name():
    names = [
        name for text in sources().values() for name in re.findall(r"^class (\w+)", text, re.M)
    ]
    assert [name for name in names if names.count(name) > 1] == []


def test_only_the_command_line_knows_a_flag():
    of_other_programs = ("slurm.py", "backends.py")
    for path, text in sources().items():
        if path.parts[0] != "cli" and path.name not in ("messages.py", *of_other_programs):
            assert not re.findall(r"(?<!pseudocount sweep )--[a-z]{2}\S*", text), path
