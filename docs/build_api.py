"""Writes the API reference, api/, from the docstrings of the public names."""

import dataclasses
import inspect
import re
from pathlib import Path
from types import ModuleType
from typing import Any

import pseudocount_jax as pc
from pseudocount_jax._settings import Settings, setting_fields

FOLDER = Path(__file__).parent / "api"


def pages() -> dict[str, str]:
    """Each page's text, by its file's name."""
    parts = {name: part for name in pc.__all__ if inspect.ismodule(part := getattr(pc, name))}
    rows = [f"| [`pc.{name}`]({name}.md) | {_summary(part)} |" for name, part in parts.items()]
    index = [
        "# API reference",
        "Built from the docstrings by `python docs/build_api.py`. `pc` is `pseudocount_jax`."
        " In the examples, a part's own names are already imported, with `jax` and `jnp`.",
        "\n".join(["| Part | Holds |", "|---|---|", *rows]),
        *_entries("pc", pc),
    ]
    texts = {"README.md": index} | {
        f"{name}.md": [f"# `pc.{name}`", _summary(part), *_entries(f"pc.{name}", part)]
        for name, part in parts.items()
    }
    return {name: "\n\n".join(paragraphs) + "\n" for name, paragraphs in texts.items()}


def _summary(module: ModuleType) -> str:
    return (module.__doc__ or "").splitlines()[0]


def _entries(prefix: str, module: ModuleType) -> list[str]:
    members = {name: getattr(module, name) for name in module.__all__}
    # Functions first, as most classes are what those return.
    names = sorted(filter(lambda name: callable(members[name]), members), key=str.swapcase)
    return [part for name in names for part in _entry(f"{prefix}.{name}", members[name])]


def _entry(name: str, member: Any) -> list[str]:
    if not inspect.isclass(member):
        return [f"## {name}", f"`{name.split('.')[-1]}{_signature(member)}`", *_prose(member)]
    parts = [f"## {name}", *_prose(member)]
    if issubclass(member, Settings):
        defaults = dataclasses.asdict(member())
        fields = setting_fields(member)
        parts.append(
            "\n".join(f"- `{f.name}={defaults[f.name]!r}`: {f.metadata['help']}" for f in fields)
        )
    elif dataclasses.is_dataclass(member) and "Attributes:" not in (member.__doc__ or ""):
        names = [f"`{f.name}`" for f in dataclasses.fields(member) if not f.name.startswith("_")]
        parts.append(f"Fields: {', '.join(names)}.")
    for own, method in own_members(member).items():
        if inspect.isfunction(method) and method.__doc__ and not own.startswith("_"):
            parts += [f"**`.{own}{_signature(method)}`**", *_prose(method)]
    return parts


def own_members(cls: type) -> dict[str, Any]:
    """With those that it inherits from the package's other classes."""
    ours = (base for base in reversed(cls.__mro__) if base.__module__.startswith(pc.__name__))
    return {name: member for base in ours for name, member in vars(base).items()}


def _signature(function: Any) -> str:
    """Without annotations, whose text depends on the versions installed."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return re.sub(r"<function .*? at 0x\w+>", "...", str(inspect.Signature(parameters)))


def _prose(member: Any) -> list[str]:
    text = inspect.cleandoc(member.__doc__ or "")
    # What dataclasses and named tuples write for themselves.
    is_written = not text.startswith(f"{member.__name__}(")
    return [_markdown(paragraph) for paragraph in text.split("\n\n") if text and is_written]


def _markdown(paragraph: str) -> str:
    heading, _, rest = paragraph.partition("\n")
    if paragraph.startswith(">>>"):
        return f"```pycon\n{paragraph}\n```"
    if heading in ("Args:", "Attributes:", "Raises:", "Returns:"):
        items = re.sub(r"^    ([\w*]+): ", r"- `\1`: ", rest, flags=re.MULTILINE)
        items = re.sub(r"^    +", "  ", items, flags=re.MULTILINE)
        return items if heading in ("Args:", "Attributes:") else f"{heading}\n{items}"
    return paragraph


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, text in pages().items():
        (FOLDER / name).write_text(text, "utf-8")
