import gc
import os
import sys
import tempfile
from pathlib import Path

import jax
import pytest

# A silent broadcast is a silently wrong number.
jax.config.update("jax_numpy_rank_promotion", "raise")
# Most tests spend their time compiling, and this halves it.
jax.config.update("jax_disable_most_optimizations", True)


def pytest_addoption(parser):
    parser.addoption(
        "--slow-share", metavar="K/N", help="of the slow tests, keep every Nth, from the Kth"
    )


def pytest_configure(config):
    """Processes that tests start compile as tests do, and nothing is compiled twice."""
    os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        cache = tempfile.TemporaryDirectory()
        config.add_cleanup(cache.cleanup)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = cache.name
    jax.config.update("jax_compilation_cache_dir", os.environ["JAX_COMPILATION_CACHE_DIR"])


@pytest.fixture(scope="session", autouse=True)
def rows_at_once():
    """Else the clock says when a callback gets its rows, and a test would depend on the machine."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pseudocount_jax.runs.training.job._LONGEST_SECONDS", 0)
        yield


@pytest.fixture
def optimised():
    """Compiles as users do: for tests of float32's accuracy, and for those that run long."""
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", True)


@pytest.fixture
def broadcasting():
    """For code that is not ours, such as gymnax's."""
    with jax.numpy_rank_promotion("allow"):
        yield


def pytest_collection_modifyitems(config, items):
    if share := config.getoption("--slow-share", None):
        turn, shares = map(int, share.split("/"))
        slow = [item for item in items if item.get_closest_marker("slow")]
        left_out = set(slow) - set(slow[turn % shares :: shares])
        items[:] = [item for item in items if item not in left_out]
    # First, so that they find no unoptimised function in JAX's cache.
    items.sort(key=lambda item: "optimised" not in item.fixturenames)


@pytest.fixture(scope="module", autouse=True)
def room_for_compiled_programs():
    """Each holds memory maps, and Linux allows a process only 65,530 of those by default."""
    maps = Path("/proc/self/maps")
    if sys.platform == "linux" and maps.read_bytes().count(b"\n") > 40_000:
        jax.clear_caches()
        gc.collect()
