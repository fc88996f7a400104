"""From a plan, or from the folder of an earlier run, to cells with a folder to run them into."""

from dataclasses import dataclass, replace
from pathlib import Path

from bmmtools_cli.plan.document import Document, read_document
from bmmtools_cli.run.cells import Outcome, RunOptions, run_cells
from bmmtools_cli.run.folder import Settings, default_folder, prepare_folder, stored_settings
from bmmtools_cli.run.shards import Shard
from bmmtools_cli.run_folder import RunFolder, open_run
from bmmtools_cli.stages.cell import Schedule
lazy from bmmtools_cli.stages.schedule import schedule_plan


@dataclass(frozen=True)
class Study:
    document: Document
    settings: Settings
    schedule: Schedule
    folder: RunFolder

    def run(self, options: RunOptions, shard: Shard | None = None) -> Outcome:
        cells = shard.select(self.schedule.cells) if shard else self.schedule.cells
        options = replace(options, timeout=options.timeout or self.settings.timeout)
        with self.document.locating():
            return run_cells(self.folder, cells, options)


def start_study(
    plan: Path,
    out: Path | None = None,
    *,
    engine: str | None = None,
    smoke: bool = False,
    timeout: float | None = None,
) -> Study:
    settings = Settings(plan.absolute().parent, engine, smoke, timeout)
    return _prepare(read_document(plan), settings, out or default_folder(plan, smoke))


def reopen_study(path: Path | None) -> Study:
    folder = open_run(path)
    return _prepare(read_document(folder.path / "plan.yaml"), stored_settings(folder), folder.path)


def _prepare(document: Document, settings: Settings, path: Path) -> Study:
    with document.locating():
        schedule = schedule_plan(
            document, settings.base_dir, engine=settings.engine, smoke=settings.smoke
        )
    folder = prepare_folder(path, document.text, schedule, settings)
    return Study(document, settings, schedule, folder)
