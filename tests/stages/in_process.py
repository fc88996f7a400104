"""A plan's cells run in this process, into a folder that reports can read."""

import json

from bmmtools_cli.cell_files import encode_cell
from bmmtools_cli.plan.document import parse_document
from bmmtools_cli.report.calibration import judge
from bmmtools_cli.report.results import Results
from bmmtools_cli.run.study import start_study
from bmmtools_cli.stages.schedule import schedule_plan


def cells_of(folder, **plan):
    document = parse_document(json.dumps(plan, indent=1))
    with document.locating():
        return schedule_plan(document, folder).cells


def run_here(folder, compute=lambda cell: cell.work.run(), **plan):
    (folder / "plan.yaml").write_text(json.dumps(plan))
    study = start_study(folder / "plan.yaml", folder / "run")
    for cell in study.schedule.cells:
        path = study.folder.cell_path(cell.stage, cell.key)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(encode_cell(compute(cell), cell.key))
    return study.folder


def calibrated(folder, **plan):
    return judge(Results(run_here(folder, **plan), "sbc"))
