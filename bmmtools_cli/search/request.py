"""What `search` is asked, beyond the targets: its range, budget and costs."""

import math
import re
from dataclasses import dataclass

from bmmtools_cli.errors import InputError
from bmmtools_cli.report.questions import Request

_SECONDS = {
    **dict.fromkeys(["s", "sec", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hour", "hours"], 3600),
}


@dataclass(frozen=True)
class Budget:
    fits: float = math.inf
    seconds: float = math.inf


@dataclass(frozen=True)
class Costs:
    subject: float
    trial: float


@dataclass(frozen=True)
class SearchRequest:
    question: Request
    range: tuple[int, int] | None = None
    budget: Budget = Budget()
    costs: Costs | None = None


def parse_range(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*([0-9]{1,7})\s*:\s*([0-9]{1,7})\s*", text)
    if not match or not 0 < int(match[1]) < int(match[2]):
        raise InputError(f"--range is '{text}'. Give two rising whole numbers, such as 20:400.")
    return int(match[1]), int(match[2])


def parse_budget(text: str | None) -> Budget:
    if text is None:
        return Budget()
    match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)\s*([a-z]*)", text.strip().lower())
    amount, unit = (float(match[1]), match[2]) if match else (0.0, "")
    if amount > 0 and unit in ("", "fit", "fits") and amount.is_integer():
        return Budget(fits=amount)
    if amount > 0 and unit in _SECONDS:
        return Budget(seconds=amount * _SECONDS[unit])
    raise InputError(
        f"--budget is '{text}'. Give a number of fits, such as 500, or a time: 90s, 10min or 2h."
    )


def parse_costs(subject: float | None, trial: float | None) -> Costs | None:
    if subject is None and trial is None:
        return None
    if subject is None or trial is None:
        raise InputError("Give both --cost-subject and --cost-trial, in one currency.")
    if not (0 <= subject < math.inf and 0 <= trial < math.inf and subject + trial > 0):
        raise InputError("--cost-subject and --cost-trial must be 0 or more, and not both 0.")
    return Costs(subject, trial)
