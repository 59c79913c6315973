"""Sorts runs into methods, and names them."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pseudocount_jax._common.legacy import LEGACY
from pseudocount_jax._common.messages import shortened
from pseudocount_jax.envs.names import names_code, suite_of
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder.legacy import would_differ
from pseudocount_jax.folder.reader import SeedResults
from pseudocount_jax.folder.settings import UNSTORED, method_settings

# These choose the other settings' defaults, so those are compared only where these agree.
_OF_TRAINING, _OF_SEARCH = ("agent", "preset"), ("novelty",)


@dataclasses.dataclass(eq=False)
class Pool:
    """Runs that differ in nothing but game, seeds, paths, devices or logging."""

    settings: dict[str, Any]
    suite: str
    runs: list[SeedResults] = dataclasses.field(default_factory=list)
    version: str = ""  # what tells it from a pool of the same settings and other code

    @property
    def given_label(self) -> str:
        labels = (run.settings.get("label") for run in self.runs)
        return " / ".join(dict.fromkeys(filter(None, labels)))


def sort_into_methods(runs: Sequence[SeedResults]) -> dict[str, list[Pool]]:
    """By label. A method has a pool for each suite that it ran on, as their presets differ."""
    by_settings: dict[str, Pool] = {}
    for run in runs:
        env = run.settings["env"]  # each of a user's has settings of its own, as a suite has
        settings = {n: v for n, v in method_settings(run.settings).items() if n != LEGACY}
        pool = Pool(settings, env if names_code(env) else suite_of(env))
        by_settings.setdefault(repr(sorted(settings.items())), pool).runs.append(run)
    pools = [each for pool in by_settings.values() for each in _by_version(pool)]
    methods = collections.defaultdict(list)
    for pool in pools:
        _check_seeds(pool)
        methods[_label(pool, pools)].append(pool)
    for label, namesakes in methods.items():
        if len({pool.suite for pool in namesakes}) < len(namesakes):
            first, second = (pool.runs[0].folder for pool in namesakes[:2])
            raise InputError(f"{first} and {second} differ, yet are both {label!r}. Give `labels`.")
    return dict(methods)


def _by_version(pool: Pool) -> list[Pool]:
    """Parts that were since mended, or a factory that was changed, make another method."""
    mended = (run for run in pool.runs if not run.settings[LEGACY] and would_differ(run.settings))
    is_mixed, names = any(mended), _names_of_versions(pool.runs)
    pools: dict[str, Pool] = {}
    for run in pool.runs:
        codes = (names.get((name, own[-1])) for name, own in run.code_hashes.items() if own)
        version = ", ".join(filter(None, [LEGACY * (is_mixed and run.settings[LEGACY]), *codes]))
        pools.setdefault(version, Pool(pool.settings, pool.suite, [], version)).runs.append(run)
    return list(pools.values())


def _names_of_versions(runs: Sequence[SeedResults]) -> dict[tuple[str, str], str]:
    """By factory and hash, where it has several. Hashes that trained one run count as one."""
    alike: dict[str, list[set[str]]] = collections.defaultdict(list)
    for run in runs:
        for name, own in run.code_hashes.items():
            joined = {*own}.union(*(group for group in alike[name] if group & {*own}))
            alike[name] = [*(group for group in alike[name] if not group & joined), joined]
    return {
        (name, code): f"code {min(map(str, group))[:6]}"
        for name, groups in alike.items()
        for group in groups * (len(groups) > 1)
        for code in group
    }


def _label(pool: Pool, pools: Sequence[Pool]) -> str:
    given = pool.given_label
    chosen = _OF_TRAINING if "agent" in pool.settings else _OF_SEARCH
    if given:
        pools = [other for other in pools if other.given_label == given]
    family = [
        other.settings
        for other in pools
        if other.suite == pool.suite
        and all(other.settings[name] == pool.settings[name] for name in chosen)
    ]
    # A run that has no route differs from one that has, though it lacks the setting.
    family = [UNSTORED | settings for settings in family]
    everywhere = differing([other.settings for other in pools])
    names = [name for name in (*chosen, "bonus") if name in everywhere]
    names += [name for name in differing(family) if name in pool.settings and name not in names]
    usual = [name for name in (chosen[0], "bonus") if name in pool.settings and not given]
    parts = [f"{name}={shortened(pool.settings[name])}" for name in names or usual]
    return ", ".join(filter(None, [given, *parts, pool.version]))


def differing(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """The settings that take more than one value, among those that have them."""
    names = dict.fromkeys(name for each in settings for name in each)
    return [name for name in names if len({repr(s[name]) for s in settings if name in s}) > 1]


def _check_seeds(pool: Pool) -> None:
    seen: dict[tuple[str, int], SeedResults] = {}
    for run in pool.runs:
        for seed in run.seeds:
            if (earlier := seen.setdefault((run.settings["env"], seed), run)) is not run:
                raise InputError(
                    f"Seed {seed} of one method is given twice, in {earlier.folder} and in"
                    f" {run.folder}. It would count as two trials. Leave one out."
                )


def notes_on_changed_code(runs: Sequence[SeedResults]) -> list[str]:
    folders: dict[str, dict[str, Path]] = collections.defaultdict(dict)
    for run in runs:
        for name, versions in run.code_hashes.items():
            for version in versions:
                folders[name].setdefault(str(version), run.folder)
    return [
        f"Warning: the code of {name} changed, or Python's version did, so these results are of"
        f" {len(by_version)} versions of it. See"
        f" {' and '.join(map(str, dict.fromkeys(by_version.values())))}."
        for name, by_version in folders.items()
        if len(by_version) > 1
    ]
