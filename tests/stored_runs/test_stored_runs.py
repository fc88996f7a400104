"""Runs as each format wrote them (scripts/write_stored_run.py), opened without what made them."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

from bmmtools_cli import api
from bmmtools_cli.cli.main import app
from bmmtools_cli.fit import engine
from bmmtools_cli.report.registry import TABLES
from bmmtools_cli.report.results import stages_of
from bmmtools_cli.run_folder import FORMAT_VERSION, open_run
from bmmtools_cli.stages.schema import SCHEMAS

HERE = Path(__file__).parent


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, tmp_path, monkeypatch):
    for name in "EmbeddedTarget", "CmdStanTarget":
        monkeypatch.setitem(vars(engine), name, None)
    monkeypatch.chdir(tmp_path)
    name = f"format-{request.param}"
    return open_run(shutil.copytree(HERE / name, tmp_path / "möved [1]" / name))


def bmmtools(command, folder, *options):
    arguments = [command, str(folder.path), *options]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_the_current_format_is_stored_with_every_stage_and_column():
    folder = open_run(HERE / f"format-{FORMAT_VERSION}")
    assert set(stages_of(folder)) == set(SCHEMAS)
    for cell in folder.cells:
        schema = pl.read_parquet_schema(folder.cell_path(cell["stage"], cell["key"]).open("rb"))
        assert schema == {**SCHEMAS[cell["stage"]], "key": pl.String}


def test_every_cell_is_whole(stored):
    n_cells = len(stored.cells)
    assert f"{n_cells} of {n_cells} cells done" in bmmtools("status", stored)


def test_the_estimates_are_those_that_were_stored(stored):
    expected = pl.read_csv(HERE / f"{stored.path.name}.csv")
    estimates = api.summarize(stored.path, "estimates", level="population")
    assert_frame_equal(estimates.select(expected.columns), expected)


def test_every_table_of_every_stage_opens(stored):
    for name, kind in TABLES.items():
        for stage in set(kind.stages) & set(stages_of(stored)):
            options = ["--table", name, "--stage", stage]
            assert "cells done" in bmmtools("summarize", stored, *options)
            rows = bmmtools("summarize", stored, *options, "--format", "csv").splitlines()
            assert len(rows) > 1, (name, stage)


def test_it_answers_and_reports(stored):
    assert "thetat" in bmmtools("smallest-design", stored)
    assert "mixture2p" in bmmtools("methods", stored)
    bmmtools("report", stored, "--figures", "figures")
    assert list(Path("figures").glob("*.svg"))
    assert "mixture2p" in (stored.path / "card.html").read_text()
