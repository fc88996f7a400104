"""An upgrade must not make users fit their finished cells again."""

from pathlib import Path

from bmmtools_cli.plan.document import read_document
from bmmtools_cli.run_folder import open_run
from bmmtools_cli.stages import recovery
from bmmtools_cli.stages.schedule import read_setup

STORED = Path(__file__).parent / "format-1"


def test_the_first_release_s_grid_cells_are_still_current():
    setup = read_setup(read_document(STORED / "plan.yaml"), STORED)
    stored = [cell for cell in open_run(STORED).manifest["cells"] if cell["stage"] == "recovery"]
    assert [cell.key for cell in recovery.schedule(setup).cells] == [x["key"] for x in stored]
