import zipfile

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bmmtools_cli import table_files
from bmmtools_cli.errors import InputError
from bmmtools_cli.tables import Table, read_table

CLEAN = "id,error,rt,group\n1,0.5,0.25,a\n1,-1.25,NA,a\n2,3.125,1.5,b\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
LINES = CLEAN.splitlines()


def with_row_names(header):
    return "\n".join([header, *(f'"{n}",{line}' for n, line in enumerate(LINES[1:], 1))])


SAVED = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "quoted decimal commas": '"' + GERMAN.strip().replace(";", '","').replace("\n", '"\n"') + '"',
    "separator line": "sep=;\n" + GERMAN,
    "spaces": CLEAN.replace(",", " , "),
    "ids with a point": CLEAN.replace("\n1,", "\n1.0,"),
    "upper case": CLEAN.replace("id,error", "ID,Error"),
    "empty for NA": CLEAN.replace("NA", ""),
    "empty rows": CLEAN.replace("a\n", "a\n\n,,,\n"),
    "title": "Experiment 1, pilot\n\n" + CLEAN,
    "title and decimal commas": "Experiment 1, pilot\n\n" + GERMAN,
    "padded title": "Experiment 1,,,\n,,,\n" + CLEAN,
    "comment": CLEAN + "# exported today\n",
    "write.csv": with_row_names('"",' + LINES[0]),
    "write.table": with_row_names(LINES[0]),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
}


def saved(folder, content, name="data [1].csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def assert_is_the_clean_table(table):
    assert [name.lower() for name in table.columns] == ["id", "error", "rt", "group"]
    assert list(table.texts("id")) == ["1", "1", "2"]
    assert list(table.texts("GROUP")) == ["a", "a", "b"]
    assert list(table.numbers("error")) == [0.5, -1.25, 3.125]
    np.testing.assert_array_equal(table.numbers("rt", allow_missing=True), [0.25, np.nan, 1.5])


@pytest.mark.parametrize("form", SAVED)
def test_text_as_people_save_it(tmp_path, form):
    assert_is_the_clean_table(read_table(saved(tmp_path, SAVED[form])))


@pytest.mark.parametrize("title", ["", "Pilot\n"])
def test_more_decimal_commas_than_separators(tmp_path, title):
    table = read_table(saved(tmp_path, title + "x;y\n0,5;1,5\n2,5;3,5\n4,5;5,5\n"))
    assert list(table.numbers("y")) == [1.5, 3.5, 5.5]


def test_parquet(tmp_path):
    frame = pl.read_csv(CLEAN.encode(), null_values="NA").cast({"id": pl.Float64})
    frame.write_parquet(tmp_path / "data[1].parquet")
    assert_is_the_clean_table(read_table(tmp_path / "data[1].parquet"))


def workbook(path, rows):
    def cell(column, line, value):
        inner = f"<is><t>{value}</t></is>" if isinstance(value, str) else f"<v>{value}</v>"
        kind = ' t="inlineStr"' * isinstance(value, str)
        return f'<c r="{"ABCD"[column]}{line}"{kind}>{inner}</c>'

    sheet = "".join(
        f'<row r="{line}">{"".join(cell(c, line, v) for c, v in enumerate(row))}</row>'
        for line, row in enumerate(rows, 1)
    )
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    relation = (
        f'<Relationships><Relationship Id="a" Type="{kinds}/{{}}" Target="{{}}"/></Relationships>'
    )
    parts = {
        "_rels/.rels": relation.format("officeDocument", "xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": relation.format("worksheet", "worksheets/s.xml"),
        "xl/workbook.xml": f'<workbook xmlns:r="{kinds}"><sheets><sheet name="s" r:id="a"/>'
        "</sheets></workbook>",
        "xl/worksheets/s.xml": f"<worksheet><sheetData>{sheet}</sheetData></worksheet>",
    }
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return path


def test_workbook_with_a_title(tmp_path):
    rows = [[1, 0.5, 0.25, "a"], [1, -1.25, "NA", "a"], [2, 3.125, 1.5, "b"]]
    table = read_table(workbook(tmp_path / "d.xlsx", [[], ["Pilot"], LINES[0].split(","), *rows]))
    assert_is_the_clean_table(table)
    assert table.place(0).endswith("d.xlsx, row 4")


def test_workbook_keeps_every_digit(tmp_path):
    table = read_table(workbook(tmp_path / "d.xlsx", [["x", "id"], [np.pi, "01"], [1e-12, "02"]]))
    assert list(table.numbers("x")) == [np.pi, 1e-12]
    assert list(table.texts("id")) == ["01", "02"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\nid,x\n1,2\n\n2,fast\n", "line 6: 'x' is 'fast', which is not a finite"),
        ('id,x\n"two\nlines",2\n2,Inf\n', "line 4: 'x' is 'Inf'"),
        ("id,x\n1,2\n2,NA\n3,\n", r"line 3: 'x' has no value \(nor in 1 more row\)"),
        ("id\tx\n1\t1,234\n2\t980\n", "line 2: 'x' is '1,234', which could be"),
        ("y;x\n0,5;1.234\n0,5;980\n", "line 2: 'x' is '1.234', which could be"),
        ("id,x\n1,0,5\n2,0,25\n", "line 2: the header has 2 columns, but this row has 3"),
        ("x\n1,5\n2,5\n", "line 2: the header has 1 columns"),
        ("id,y,x\n1,2,3\n4,5\n6,7,8\n", "line 3: the header has 3 columns, but this row has 2"),
        ('id,x\n1,"2\n3,4\n', "line 2: .* quotation marks"),
        ("x,x\n1,2\n", "two columns are called 'x'"),
        ("id,xx\n1,2\n", "no column 'x'. Did you mean 'xx'"),
        ("1,2\n3,4\n", "no column names"),
        ("id,x\n", "no data"),
        ("", "no data"),
        ("id,x\nJürgen,1\n".encode("cp1252"), "line 2: this is not UTF-8"),
    ],
)
def test_a_mistake_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(tmp_path, content)).numbers("x")


@pytest.mark.parametrize("name", ["d.parquet", "d.xlsx"])
def test_a_damaged_file_is_named(tmp_path, name):
    with pytest.raises(InputError, match=name):
        read_table(saved(tmp_path, CLEAN, name))


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS"])
def test_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(table_files, limit, 2)
    with pytest.raises(InputError, match="the limit for a table"):
        read_table(saved(tmp_path, CLEAN))


def test_where_compares_numbers_as_numbers_and_keeps_lines(tmp_path):
    table = read_table(saved(tmp_path, "size,group\n3.0,a\n6,a\n3,b\n2,b\n"))
    assert list(table.where({"size": 3}).lines) == [2, 4]
    assert list(table.where({"Size": [2, 3], "group": "b"}).lines) == [4, 5]
    with pytest.raises(InputError, match="'size' is 4 in no row"):
        table.where({"size": [3, 4]})
    with pytest.raises(InputError, match="no row has size = 6 and group = b"):
        table.where({"size": 6, "group": "b"})


def test_where_does_not_drop_rows_for_their_letter_case():
    table = Table.from_columns("data", {"group": ["control", "Control", "Patient"]})
    assert table.where({"group": "patient"}).n_rows == 1
    with pytest.raises(InputError, match="both 'Control' and 'control'"):
        table.where({"group": "control"})


def test_from_columns():
    table = Table.from_columns("trials", {"x": np.array([7.0, 0.1]), "kind": ["a", None]})
    assert list(table.texts("x")) == ["7", "0.1"]
    with pytest.raises(InputError, match="trials, row 2: 'kind' has no value"):
        table.texts("kind")
    with pytest.raises(InputError, match="'x' has 1, 'y' has 2"):
        Table.from_columns("trials", {"x": [1], "y": [1, 2]})


@settings(derandomize=True, max_examples=30, deadline=None)
@given(
    st.lists(st.tuples(*[st.floats(-1e9, 1e9)] * 2), min_size=1, max_size=6),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ".")]),
)
def test_numbers_come_back_exactly(tmp_path_factory, rows, style):
    separator, mark = style
    lines = [separator.join(map(repr, row)).replace(".", mark) for row in rows]
    path = saved(tmp_path_factory.mktemp("t"), "\n".join([f"x{separator}y", *lines]))
    table = read_table(path)
    assert list(zip(table.numbers("x"), table.numbers("y"), strict=True)) == rows


def test_published_data(shared_data):
    table = read_table(shared_data / "zhang_luck_2008.csv")
    assert (table.n_rows, table.where({"setsize": 3}).n_rows) == (4000, 1000)


def test_a_row_of_totals_is_refused_but_a_level_called_total_is_not(tmp_path):
    with pytest.raises(InputError, match="line 4: 'Total' looks like a summary"):
        read_table(saved(tmp_path, "item,delay\na,7\nb,30\nTotal,37\n"))
    assert read_table(saved(tmp_path, "report,n\ntotal,7\npartial,30\ntotal,37\n")).n_rows == 3
