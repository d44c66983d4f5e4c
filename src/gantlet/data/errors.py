"""The errors that a user can mend. The command prints them and exits with status 2."""

from collections.abc import Iterable


class InputError(ValueError):
    """The data, a file or an option is not usable. The message names the cause and the remedy."""


class BudgetError(InputError):
    """The work would spend more privacy budget than is left."""


def listing(choices: Iterable[object], most: int = 40) -> str:
    """Quote some names for a message."""
    quoted = [repr(choice) for choice in choices]
    more = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more
