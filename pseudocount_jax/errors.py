"""The errors whose message is written for the user."""

from typing import Any

# Starts the note on an error that a user's own part raised.
USERS_CODE_NOTE = "This was raised in the code of"


class InputError(ValueError):
    """An argument or setting was refused. The message names the cause and the fix."""


class DivergedError(ArithmeticError):
    """A seed's reward, bonus or loss stopped being finite.

    Attributes:
        results: from `pc.runs.train`, the run's `Results`, with the other seeds finished.
    """

    results: Any = None


class RunWarning(UserWarning):
    """A run goes on, but its results may not be what the user thinks."""


def is_from_users_code(error: BaseException) -> bool:
    return any(note.startswith(USERS_CODE_NOTE) for note in getattr(error, "__notes__", ()))
