"""What a seed takes from the same seed of another run, under `init_from`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pseudocount_jax.agents import Agent
from pseudocount_jax.errors import InputError
from pseudocount_jax.folder.checkpoints import load_checkpoint, saved_frames, saved_shapes
from pseudocount_jax.folder.positions import failed_positions
from pseudocount_jax.folder.reader import find_runs
from pseudocount_jax.folder.settings import Stored, seeds_of
from pseudocount_jax.runs.states import array_shapes, names_within
from pseudocount_jax.runs.training.config import RunSettings

_MOST_NAMED = 4


class Origin:
    """It reads arrays by name, so it runs none of the code that the other run names."""

    def __init__(self, run: RunSettings, agent: Agent, shapes: Any) -> None:
        def wanted(state: Any) -> tuple:
            return agent.carried(state), agent.learnt_by(state)[1] if run.init_bonus else None

        self._run, self._own = run, array_shapes(shapes)
        self._like = {n: self._own[n] for n in names_within(shapes, wanted) if n in self._own}
        self._sources = list(map(Stored.read, find_runs(str(run.init_from))))

    def _is_surplus(self, name: str) -> bool:
        """Whether the other run's array has no place in a branch that is carried whole."""
        branch = name
        while branch := branch.rpartition(".")[0]:
            if beside := [own for own in self._own if own.startswith(f"{branch}.")]:
                return name not in self._own and self._like.keys() >= {*beside}
        return False

    def checked(self, seed: int) -> tuple[Path, int]:
        """The folder and the frame of the newest checkpoint of `seed`, which must fit."""
        source = self._source_of(seed)
        folder, run = source.folder, self._run
        if failed := failed_positions(folder).get(seed):
            raise InputError(
                f"Seed {seed} of {folder} failed, so none starts there. {failed.failure}"
            )
        if not (frames := saved_frames(folder, seed)):
            raise InputError(f"Seed {seed} has no checkpoint in {folder}. Train it until it has.")
        if run.init_bonus and source.settings["bonus"] != run.bonus:
            raise InputError(
                f"The bonus of {folder} is {source.settings['bonus']}, and this run's is"
                f" {run.bonus}. Give the same `bonus`, or leave out `init_bonus`."
            )
        if misfits := self._misfits(saved_shapes(folder, seed, frames[0])):
            more = f", and {len(misfits) - _MOST_NAMED} more" * (len(misfits) > _MOST_NAMED)
            raise InputError(
                f"The run in {folder} does not fit this one: {'; '.join(misfits[:_MOST_NAMED])}"
                f"{more}. `init_from` needs the same kind of agent and network, and observations"
                " and actions of the same shapes."
            )
        return folder, frames[0]

    def load(self, seed: int) -> tuple[int, dict[str, np.ndarray]]:
        folder, frame = self.checked(seed)
        return frame, load_checkpoint(folder, seed, frame, self._like)[1]

    def _source_of(self, seed: int) -> Stored:
        """In a sweep's folder, that of this run's own game is preferred."""
        holders = [each for each in self._sources if seed in seeds_of(each.settings)]
        holders = [each for each in holders if each.settings["env"] == self._run.env] or holders
        if not holders:
            raise InputError(
                f"No run in {self._run.init_from} has a seed {seed} to start from. Give the same"
                " `seeds` and `first_seed` as there."
            )
        if len(holders) > 1:
            raise InputError(
                f"Seed {seed} could start from {holders[0].folder} or {holders[1].folder}. Give"
                " `init_from` the folder of one method."
            )
        return holders[0]

    def _misfits(self, theirs: Mapping[str, tuple[int, ...]]) -> list[str]:
        ours = {name: like.shape for name, like in self._like.items()}
        names = sorted({*ours, *filter(self._is_surplus, theirs)})

        def fits(name: str) -> bool:
            if name.endswith("sketch.cells") and name in ours and name in theirs:
                return ours[name][-1] % theirs[name][-1] == 0  # it is widened as it loads
            return ours.get(name) == theirs.get(name)

        def text(shapes: Mapping[str, tuple[int, ...]], name: str) -> str:
            return str(list(shapes[name])) if name in shapes else "missing"

        return [
            f"{name} is {text(theirs, name)} there and {text(ours, name)} here"
            for name in names
            if not fits(name)
        ]
