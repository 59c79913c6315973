import pytest

from pseudocount_jax import InputError
from pseudocount_jax._common.readers import count, number


@pytest.mark.parametrize(
    "typed",
    ["2M", "2m", "2000k", "2000K", "2e6", "2E+6", "2_000_000", "2,000,000", "2 000 000", " 2M ",
     "0.002B", "2.0M", "2000000", 2_000_000, 2e6],
)  # fmt: skip
def test_sizes_as_people_type_them(typed):
    assert count()("frames", typed) == 2_000_000


def test_decimal_sizes_are_exact():
    assert count()("frames", "4.1M") == 4_100_000


@pytest.mark.parametrize(
    "typed",
    ["0", "-5", "", "many", "1.5", "2,5M", "2.000", "2MB", "1e99", "nan", "inf", None, True, 0.5],
)
def test_bad_sizes_name_the_setting(typed):
    with pytest.raises(InputError, match="`num_envs`"):
        count()("num_envs", typed)


@pytest.mark.parametrize("typed", ["nan", "inf", "-0.1", "1.1", "0,5", "0", None])
def test_bad_numbers_name_the_range(typed):
    with pytest.raises(InputError, match="above 0 and at most 1"):
        number(0, 1, above=True)("discount", typed)
