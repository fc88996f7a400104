import json
import os
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from bmmtools_cli.cell_files import encode_cell
from bmmtools_cli.errors import InputError
from bmmtools_cli.run.folder import Settings, add_search_cells, stored_settings
from bmmtools_cli.run.status import describe_status
from bmmtools_cli.run_folder import FORMAT_VERSION, open_run
from tests.run.fakes import make_cells, make_folder


@pytest.fixture
def cells(tmp_path):
    return make_cells(tmp_path, ["ok"] * 6)


def finish(folder, cell, status="ok", seconds=1.0):
    path = folder.cell_path(cell.stage, cell.key)
    path.write_bytes(encode_cell(pl.DataFrame({"status": [status]}), cell.key, seconds))
    return path


def test_every_changed_byte_every_cut_and_a_wrong_name_are_noticed(tmp_path, cells):
    folder = make_folder(tmp_path / "run", cells)
    path = finish(folder, cells[0])
    whole = path.read_bytes()
    assert folder.state("recovery", "k0").status == "done"
    for at in range(len(whole)):
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(content)
            assert folder.state("recovery", "k0").status == "damaged"
    folder.cell_path("recovery", "k1").write_bytes(whole)
    assert folder.state("recovery", "k1").status == "damaged"


@pytest.mark.parametrize("name", ["thesis.tex", "plan.yaml", "run.json", "cells/a-b.parquet"])
def test_a_foreign_folder_is_left_alone(tmp_path, cells, name):
    file = tmp_path / "mine" / name
    file.parent.mkdir(parents=True)
    file.write_text('{"mine": 1}')
    for target in (tmp_path / "mine", file):
        with pytest.raises(InputError, match="something other than a run"):
            make_folder(target, cells)
    assert [each for each in tmp_path.rglob("*") if each.is_file()] == [file]
    assert file.read_text() == '{"mine": 1}'


def test_a_newer_format_is_neither_read_nor_overwritten(tmp_path, cells):
    folder = make_folder(tmp_path / "run", cells)
    (folder.path / "run.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    for attempt in (lambda: open_run(folder.path), lambda: make_folder(folder.path, cells)):
        with pytest.raises(InputError, match="Upgrade bmmtools"):
            attempt()


def test_a_damaged_manifest_is_repaired_by_running_again(tmp_path, cells):
    folder = make_folder(tmp_path / "run", cells)
    finish(folder, cells[0])
    (folder.path / "run.json").write_text('{"format_version": 1, "cel')
    with pytest.raises(InputError, match="damaged"):
        open_run(folder.path)
    assert make_folder(folder.path, cells).state("recovery", "k0").finished


def test_a_smoke_run_does_not_replace_a_full_one(tmp_path, cells):
    make_folder(tmp_path / "run", cells[:1], smoke=True)
    make_folder(tmp_path / "run", cells)
    with pytest.raises(InputError, match="holds a full run"):
        make_folder(tmp_path / "run", cells[:1], smoke=True)


def test_runners_can_create_one_folder_together(tmp_path, cells):
    with ThreadPoolExecutor(8) as threads:
        # The gap in which runners can misread each other is short, so it takes many tries.
        for path in (tmp_path / f"run-{n}" for n in range(20)):
            list(threads.map(make_folder, [path] * 8, [cells] * 8))
            assert len(open_run(path).cells) == 6


def test_only_abandoned_temporary_files_are_removed(tmp_path, cells):
    folder = make_folder(tmp_path / "run", cells)
    old, new = (folder.path / "cells" / f".bmmtools-{name}.tmp" for name in "ab")
    old.touch(), new.touch()
    os.utime(old, (0, 0))
    make_folder(folder.path, cells)
    assert (old.exists(), new.exists()) == (False, True)


def test_the_only_run_is_the_default(tmp_path, cells, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="is no run under runs/"):
        open_run(None)
    make_folder(tmp_path / "runs/a", cells)
    assert open_run(None).path.name == "a"
    make_folder(tmp_path / "runs/b", cells)
    with pytest.raises(InputError, match="runs/a, runs/b"):
        open_run(None)


def test_settings_follow_a_project_that_moves(tmp_path, cells):
    make_folder(tmp_path / "here/run", cells, engine="cmdstan")
    (tmp_path / "here").rename(tmp_path / "there")
    assert stored_settings(open_run(tmp_path / "there/run")) == Settings(
        tmp_path / "there", "cmdstan"
    )


def test_search_cells_count_until_the_fits_change(tmp_path, cells):
    folder = make_folder(tmp_path / "run", cells[:2], {"replications": 1})
    add_search_cells(folder, cells[1:])
    assert add_search_cells(folder, cells[5:]).cells == open_run(folder.path).cells
    assert len(make_folder(folder.path, cells[:3], {"replications": 2}).cells) == 6
    edited = make_cells(tmp_path, ["ok"] * 3, salt="new")
    assert len(make_folder(folder.path, edited, {"replications": 2}).cells) == 3


def test_status_counts_cells_and_weighs_designs(tmp_path, cells):
    folder = make_folder(tmp_path / "run", cells)
    finish(folder, cells[0], seconds=10)
    finish(folder, cells[1], seconds=50)
    finish(folder, cells[2], status="error")
    finish(folder, cells[3]).write_bytes(b"")
    finish(folder, make_cells(tmp_path, ["ok"], salt="old")[0])
    text = describe_status(folder)
    assert "2 of 6 cells done" in text
    assert text.splitlines()[3].split() == ["recovery", "2", "1", "1", "2"]
    assert "(kept, not counted): 1" in text
    # Cells 3 and 4 take as long as their designs, and cell 5 the stage's mean: 10 + 50 + 30 s.
    assert "about 2 min on one core" in text
