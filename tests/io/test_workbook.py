"""Excel workbooks, written here as bare XML."""

import zipfile

import polars as pl
import pytest

from catbench import CatbenchError
from catbench.base.config import make_settings
from catbench.io.reader import open_table

DATE, TIME = 1, 2  # Places in STYLES.
STYLES = '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="20"/></cellXfs></styleSheet>'
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
SALES = [
    [],
    ["Sales by town"],
    [],
    ["town", "dose", "day", "at", "release"],
    ["NA", 1.25e-12, (45292, DATE), (0.375, TIME), "3.10"],
    ["Lyon ", "n/a", (45323, DATE), (0.5, TIME), 3.1],
    [],
    ["Köln", 7, (45352, DATE), None, "007"],
]


def cell(place, value):
    if isinstance(value, str):
        return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
    number, style = value if isinstance(value, tuple) else (value, 0)
    return "" if value is None else f'<c r="{place}" s="{style}"><v>{number}</v></c>'


@pytest.fixture
def read(tmp_path):
    sheets = {"Hidden": [["x"], [1]], "Sales": SALES, "Bare": [["a", 1.5], ["b", 2]], "Empty": []}
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w") as book:
        entries, links = "", ""
        for n, (name, rows) in enumerate(sheets.items()):
            entries += f'<sheet name="{name}" state="{"visible" if n else "hidden"}" r:id="s{n}"/>'
            links += f'<Relationship Id="s{n}" Type="{LINKS}/worksheet" Target="worksheets/{n}.xml"/>'
            body = "".join(
                f'<row r="{at}">{"".join(cell(f"{c}{at}", v) for c, v in zip("BCDEF", row, strict=False))}</row>'
                for at, row in enumerate(rows, 1)
            )
            book.writestr(f"xl/worksheets/{n}.xml", f"<worksheet><sheetData>{body}</sheetData></worksheet>")
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{LINKS}"><sheets>{entries}</sheets></workbook>')
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        main = f'<Relationship Id="b" Type="{LINKS}/officeDocument" Target="xl/workbook.xml"/>'
        book.writestr("_rels/.rels", f"<Relationships>{main}</Relationships>")
        book.writestr("xl/styles.xml", STYLES)
        book.writestr("[Content_Types].xml", "<Types/>")

    def run(**options):
        with open_table(tmp_path / "t.xlsx", make_settings(options)) as table:
            [part] = table.parts()
            return part, table.notices

    return run


@pytest.mark.parametrize("options", [{}, {"sheet": "sales", "header_line": 4}])
def test_a_sheet_reads_as_it_shows(read, options):
    part, notices = read(**options)
    assert part.cells.columns == SALES[3]
    assert part.cells.rows() == [
        ("NA", "1.25e-12", "2024-01-01", "09:00:00", "3.10"),
        ("Lyon", "n/a", "2024-02-01", "12:00:00", "3.1"),
        ("Köln", "7", "2024-03-01", None, "007"),
    ]
    assert part.lines.tolist() == [5, 6, 8]
    assert ("--sheet" in notices[0]) == (not options)


def test_other_sheets(read):
    assert read(sheet="Bare")[0].cells.equals(pl.DataFrame({"column_1": ["a", "b"], "column_2": ["1.5", "2"]}))
    for sheet, message in (("Empty", "empty"), ("Sails", "Sales")):
        with pytest.raises(CatbenchError, match=message):
            read(sheet=sheet)
