"""The commands `run`, `resume`, `status` and `replay`."""

import shlex
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
lazy from pydantic import ValidationError

from bmmtools_cli.errors import InputError
lazy from bmmtools_cli.plan.cluster import Cluster
lazy from bmmtools_cli.plan.validation_messages import explain
lazy from bmmtools_cli.report.summary import print_summary
lazy from bmmtools_cli.run.cells import RunOptions
lazy from bmmtools_cli.run.cluster import submit_study
lazy from bmmtools_cli.run.progress import count, note
lazy from bmmtools_cli.run.replay import replay as replay_cell
lazy from bmmtools_cli.run.shards import Shard
lazy from bmmtools_cli.run.status import describe_status
lazy from bmmtools_cli.run.study import Study, reopen_study, start_study
lazy from bmmtools_cli.run_folder import open_run

# Beyond this, a summary takes longer than finding that there is nothing to run.
_MOST_CELLS_SUMMARIZED_AGAIN = 2_000

Folder = Annotated[
    Path | None, typer.Argument(metavar="[DIR]", help="Default: the only run under runs/.")
]
PlanFile = Annotated[Path, typer.Argument(metavar="PLAN", help="A YAML plan.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Default: runs/<the plan's name>.")]
Engine = Annotated[
    str | None, typer.Option(metavar="E", help="embedded or cmdstan. Default: the plan's.")
]
Workers = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Fits at a time. Default: one per core.")
]
ShardText = Annotated[
    str | None, typer.Option("--shard", metavar="I/N", help="Run only part I of N, from 1.")
]
Timeout = Annotated[
    float | None,
    typer.Option(min=0.1, metavar="SECONDS", help="Give up on a cell after this long."),
]
RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Run failed cells again.")]
ClusterSettings = Annotated[
    list[str] | None,
    typer.Option(
        "--cluster",
        metavar="KEY=VALUE",
        help="Submit to SLURM, setting jobs, cpus, time, memory, partition... Repeatable.",
    ),
]
Local = Annotated[bool, typer.Option("--local", help="Run here, whatever the plan's `cluster`.")]


def run(
    plan: PlanFile,
    out: Out = None,
    workers: Workers = None,
    engine: Engine = None,
    smoke: Annotated[
        bool, typer.Option("--smoke", help="A quick trial, in runs/<the plan's name>-smoke.")
    ] = False,
    shard: ShardText = None,
    timeout: Timeout = None,
    retry_failed: RetryFailed = False,
    cluster: ClusterSettings = None,
    local: Local = False,
) -> None:
    """Run a plan's missing cells, then print the summary."""
    with interruptible("Run the same command to continue."):
        part = None if shard is None else Shard.parse(shard)
        study = start_study(plan, out, engine=engine, smoke=smoke, timeout=timeout)
    _continue(study, RunOptions(workers, timeout, retry_failed), part, cluster or [], local)


def resume(
    folder: Folder = None,
    workers: Workers = None,
    shard: ShardText = None,
    timeout: Timeout = None,
    retry_failed: RetryFailed = False,
    cluster: ClusterSettings = None,
    local: Local = False,
) -> None:
    """Finish a run, from the plan stored in its folder."""
    with interruptible("Run the same command to continue."):
        part = None if shard is None else Shard.parse(shard)
        study = reopen_study(folder)
    _continue(study, RunOptions(workers, timeout, retry_failed), part, cluster or [], local)


def status(folder: Folder = None) -> None:
    """Count a run's done, failed, missing and outdated cells."""
    print(describe_status(open_run(folder)))


def replay(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    folder: Folder = None,
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE",
            help="An axis, replication, stage or key. Repeatable. Default: the first failed cell.",
        ),
    ] = None,
    timeout: Timeout = None,
) -> None:
    """Run one cell again, writing out its data, Stan program, draws and messages."""
    with interruptible(f"What was written so far is in {out}."):
        succeeded, account = replay_cell(open_run(folder), where or [], out, timeout)
    print(account)
    raise typer.Exit(0 if succeeded else 1)


@contextmanager
def interruptible(advice: str) -> Iterator[None]:
    """Let Ctrl-C, SIGTERM and a closed terminal unwind the stack, then exit with status 130."""
    names = [name for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    before = {signal.Signals[name]: signal.getsignal(signal.Signals[name]) for name in names}
    if hasattr(signal, "SIGHUP") and before[signal.SIGHUP] == signal.SIG_IGN:  # under nohup
        del before[signal.SIGHUP]

    def interrupt(*_: object) -> None:
        # A second signal must not cut the cleaning up short.
        for number in before:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in before:
        signal.signal(number, interrupt)
    try:
        yield
    except KeyboardInterrupt:
        typer.echo(f"Interrupted. {advice}", err=True)
        raise typer.Exit(130) from None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _continue(
    study: Study, options: RunOptions, shard: Shard | None, settings: list[str], local: bool
) -> None:
    folder = shlex.quote(str(study.folder.path))
    here = local or shard is not None or study.settings.smoke
    if here and settings:
        raise InputError("--cluster cannot be combined with --local, --shard or --smoke.")
    if n_outdated := study.folder.count_outdated():
        note(f"Kept but not counted: {count(n_outdated, 'outdated cell')} of an earlier plan.")
    cluster = None if here else _cluster(study, settings)
    if cluster and (jobs := submit_study(study, cluster, options)):
        note(f"Submitted {count(len(jobs), 'job')} as {jobs[0].job_id.partition('_')[0]}.")
        note(f"You can log out. To follow the run: bmmtools status {folder}")
        return
    again = f"bmmtools resume {folder}{' --local' * local}"
    again += f" --shard {shard.number}/{shard.total}" if shard else ""
    with interruptible(f"Finished cells are kept. To continue: {again}"):
        outcome = study.run(options, shard)
        if not outcome.n_run:
            note(f"Nothing to run: {'this shard of ' * bool(shard)}{folder} is complete.")
        if shard:
            note(f"Once all shards are done: bmmtools summarize {folder}")
        elif not outcome.n_run and len(study.schedule.cells) > _MOST_CELLS_SUMMARIZED_AGAIN:
            note(f"To see its results: bmmtools summarize {folder}")
        else:
            try:
                print_summary(study.folder)
            except InputError as error:  # failures can leave nothing to summarize
                if not outcome.n_failed:
                    raise
                note(str(error))
    if outcome.n_failed:
        note(f"{count(outcome.n_failed, 'cell')} failed.")
        note(f"To see why: bmmtools summarize {folder} --table fits")
        note(f"To try again: {again} --retry-failed")
        raise typer.Exit(1)


def _cluster(study: Study, settings: list[str]) -> Cluster | None:
    """The plan's `cluster` section with the command line's settings over it."""
    section = study.document.data.get("cluster")
    if section is None and not settings:
        return None
    merged = dict(section or {}) | dict(setting.partition("=")[::2] for setting in settings)
    try:
        return Cluster.model_validate(merged)
    except ValidationError as error:
        raise InputError(f"--cluster {explain(error, merged, Cluster)[0]}") from None
