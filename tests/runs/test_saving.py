import platform
from unittest import mock

import psutil
import pytest

from pseudocount_jax.runs.saving import Saver


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators decide alone")
def test_the_memory_that_a_save_has_freed_goes_back_to_the_system():
    process, kept, peaks = psutil.Process(), [], []

    def save(_):
        # 128 MB in small pieces. The few that stay in use hold the others in the heap.
        pieces = [bytearray(b"x") * 64_000 for _ in range(2000)]
        kept.extend(pieces[49::50])
        peaks.append(process.memory_info().rss)

    trial = mock.Mock(position=mock.Mock(frame=0, failure=None))
    saver = Saver(mock.Mock(save=save), [trial])
    trial.position.frame = 1
    saver.save_all()
    assert peaks[0] - process.memory_info().rss > 90e6
