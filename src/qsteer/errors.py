"""The errors that qsteer raises."""

from collections.abc import Collection
from difflib import get_close_matches

_MOST_LISTED = 12


class InputError(ValueError):
    """The user's input was wrong. The message is one line, and names the cause and the cure."""


class RunError(RuntimeError):
    """Part of a run failed. The rest is kept, and the same command tries that part again."""


def one_line(error: BaseException) -> str:
    """The kind of error and its message's first line. Ray wraps a task's error around a `cause`."""
    error = getattr(error, "cause", None) or error
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"


def unknown(kind: str, name: str, known: Collection[str]) -> InputError:
    """The error for a `name` that is not among the `known` ones. It suggests the nearest."""
    by_lower_case = {option.lower(): option for option in known}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.5)
    hint = f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
    listed = ", ".join(list(known)[:_MOST_LISTED]) + (", ..." if len(known) > _MOST_LISTED else "")
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {listed}.")
