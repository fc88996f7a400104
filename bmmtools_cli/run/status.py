"""How far a run is, from its folder alone."""

import shlex
from collections import Counter, defaultdict

from bmmtools_cli.run.allocation import allocated_cpus
from bmmtools_cli.run.progress import Forecast, count, duration, kind_of
from bmmtools_cli.run_folder import RunFolder

_STATUSES = ("done", "failed", "damaged", "missing")


def describe_status(folder: RunFolder) -> str:
    by_stage: dict[str, Counter[str]] = defaultdict(Counter)
    forecast = Forecast([])
    for cell in folder.cells:
        state = folder.state(cell["stage"], cell["key"])
        kind = kind_of(cell["stage"], cell["design"])
        by_stage[cell["stage"]][state.status] += 1
        forecast.observe(kind, state)
        if not state.finished:
            forecast.pending[kind] += 1
    total = sum(by_stage.values(), Counter[str]())
    lines = [f"{folder.path}: {total['done']:,} of {count(total.total(), 'cell')} done", ""]
    lines.append(f"{'stage':<12}" + "".join(f"{status:>9}" for status in _STATUSES))
    for stage, counts in by_stage.items():
        lines.append(f"{stage:<12}" + "".join(f"{counts[status]:>9,}" for status in _STATUSES))
    lines += ["", f"Outdated cells (kept, not counted): {folder.count_outdated():,}"]
    resume = f"bmmtools resume {shlex.quote(str(folder.path))}"
    if forecast.pending:
        lines += [_time_left(forecast), f"Unless it is still running, continue with: {resume}"]
    if total["failed"]:
        lines.append(f"To try the failed cells again: {resume} --retry-failed")
    return "\n".join(lines)


def _time_left(forecast: Forecast) -> str:
    cpus = allocated_cpus()
    alone, shared = forecast.seconds_left(1), forecast.seconds_left(cpus)
    if alone is None or shared is None:
        return "Time left: unknown until a cell is done."
    on_all = f", {duration(shared)} on this machine's {cpus}" if cpus > 1 else ""
    return f"Time left: about {duration(alone)} on one core{on_all}."
