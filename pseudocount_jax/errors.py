"""The errors whose message is written for the user."""

from typing import Any


class InputError(ValueError):
    """An argument or setting was refused. The message names the cause and the fix."""


class DivergedError(ArithmeticError):
    """A seed's reward, bonus or loss stopped being finite.

    Attributes:
        results: from `pc.runs.train`, the run's `Results`, with the other seeds finished.
    """

    results: Any = None
