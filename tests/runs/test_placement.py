import pytest

import pseudocount_jax as pc
from pseudocount_jax.runs.machine.hosts import split_evenly
from pseudocount_jax.runs.training.config import configure
from pseudocount_jax.runs.training.placement import place_seeds
from pseudocount_jax.runs.training.program import Program


def test_seeds_split_as_evenly_as_they_can():
    assert split_evenly(range(3, 8), 3) == [range(3, 5), range(5, 7), range(7, 8)]
    assert list(map(list, split_evenly(range(1), 2))) == [[0], []]


def test_groups_are_as_few_and_as_even_as_memory_allows(monkeypatch):
    monkeypatch.setenv("PSEUDOCOUNT_CORES", "1")
    big = {"cts_size": 42, "cts_levels": 8}  # 301 MB a seed
    program = Program(configure(**big))

    def groups(**settings):
        program.config = configure(**big, **settings)
        return [range(3, 8)[at.start : at.stop] for at in place_seeds(5, program)[1]]

    assert groups(memory_gb=2) == [range(3, 8)]
    assert groups(memory_gb=1.4) == [range(3, 6), range(6, 8)]
    assert groups(memory_gb=2, group_size=2) == [range(3, 5), range(5, 7), range(7, 8)]
    assert len(groups(memory_gb=0.4)) == 5
    with pytest.raises(pc.InputError, match=r"One seed needs about 3\d\d\.\d MB.*`cts_levels`"):
        groups(memory_gb=0.2)
