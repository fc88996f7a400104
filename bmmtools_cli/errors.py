"""Mistakes in what a user gave us. Anything else that raises is our own bug."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

PlanPath = tuple[str | int, ...]


class InputError(Exception):
    """Bad input: printed without a traceback, exit status 2."""


class PlanError(InputError):
    """A mistake at a known place in a plan; the plan's reader adds the file and line."""

    def __init__(self, path: PlanPath, message: str) -> None:
        super().__init__(path, message)
        self.path = path
        self.message = message

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.path))}: {self.message}" if self.path else self.message


@contextmanager
def at_place(path: PlanPath) -> Iterator[None]:
    """Blame a place in the plan for bad input that has no place yet."""
    try:
        yield
    except PlanError:
        raise
    except InputError as error:
        raise PlanError(path, str(error)) from None


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known name, or else lists them."""
    names = list(dict.fromkeys(known))
    by_lower_case = {name.lower(): name for name in names}
    close = get_close_matches(word.lower(), by_lower_case, n=1)
    if close:
        return f"Did you mean '{by_lower_case[close[0]]}'?"
    if not names:
        return "There is none to choose from."
    return f"Choose from: {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}."
