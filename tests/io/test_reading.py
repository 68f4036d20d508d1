"""From bytes to cells."""

import csv
import gzip
import io
import random
import sys
import tempfile
import zipfile

import pandas as pd
import polars as pl
import pytest

from catbench import CatbenchError, predict, train
from catbench.base.config import make_settings
from catbench.io import delimited
from catbench.io.reader import open_table
from catbench.io.writer import write_table

HEADER = ["town", "size"]
ROWS = [("Århus", "56.5"), ("Köln", "41"), ("Lyon", "73.25"), ("Köln", "12")]
CLEAN = "town,size\n" + "".join(f"{town},{size}\n" for town, size in ROWS)


def read_path(path, **options):
    with open_table(path, make_settings(options)) as table:
        return table.columns, pl.concat(table.batches()).rows(), table.notices


@pytest.fixture
def read(tmp_path):
    def run(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_path(tmp_path / name, **options)

    return run


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return packed.getvalue()


SAVED_AS = {
    "zip": zipped({"data/": "", "data/t.csv": CLEAN, "__MACOSX/data/._t.csv": "x"}),
    "units": CLEAN.replace("size\n", "size\n,m2\n"),
    "underlined": CLEAN.replace("size\n", "size\n----,----\n"),
    "title and units": "Sales\n" + CLEAN.replace("size\n", "size\n-,m2\n"),
    "details with numbers": "Rows,4\nVersion,2\n\n" + CLEAN,
    "comment as wide as the table": "# town, size\n" + CLEAN,
    "comment with a stray quote": '# sizes, "roughly\n' + CLEAN,
    "long preamble": "# line, with, commas\n" * 120 + CLEAN,
    "comments among the rows": CLEAN.replace("Lyon", "# second batch\n#\nLyon") + "#end\n",
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";"),
    "pipes": CLEAN.replace(",", "|"),
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Sales, by town\n\n" + CLEAN,
    "bare title": "Sales\n" + CLEAN,
    "padded title": "Sales;\n;\n" + CLEAN.replace(",", ";"),
    "export details": "Exported,2024-05-01\nBy,me\n\n" + CLEAN,
    "comments": "# made by hand\n# in May\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n  \n") + ",\n,\n",
    "padding": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace(",", ', "').replace("\n", '" \n'),
    "single quotes": "'" + CLEAN.replace(",", "','").replace("\n", "'\n'")[:-1],
    "spare column": CLEAN.replace("\n", ",\n"),
    "spare column below the header": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "spare first column": "".join(f",{line}" for line in CLEAN.splitlines(True)),
    "joined files": CLEAN.replace("Lyon", "town,size\nLyon"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(read, form):
    assert read(SAVED_AS[form])[:2] == (HEADER, ROWS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "Rome,1,oops\n", "Line 6 .*'oops'"),
        (CLEAN + "Rome\nOslo,3\n", "Line 6 .* 1 cell"),
        ('a,b\n"x\ny",1\nz,2\nw\n', "Line 5 "),
        (CLEAN + '"Rome,1\nOslo,3\n', "Line 6 .*quote"),
        (CLEAN + '"Rome,1\n"Oslo",3\n', "Line 6 .*quote"),
        (CLEAN + '"Old" Town,1\n', "Line 6 .*--quote none"),
        ("a,b\nx,y,z\n", "Line 2 "),
        ("", "empty"),
        ("town,size\n", "no rows"),
        ("town,town\na,b\n", "more than one column called town"),
        (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "several files .*a.csv.*b.csv"),
        (zipped({"[Content_Types].xml": "", "word/document.xml": ""}), "as a workbook"),
        ("a,b,\n" + "x,1,\n" * 400 + "y,2,oops\n", "Line 402 .*'oops'"),
        (gzip.compress(CLEAN.encode())[:-12], "cut-off"),
        (b"PK\x03\x04rest", "damaged"),
        (b"PAR1\x15broken", "Cannot read"),
        ('[{"a": 1}]', "JSON"),
        ("town,size\nx,2\n".encode("utf-16-le"), "--encoding"),
        (b"a,b\nx,1\n" + b"\x81\x8d,2\n", "Line 3 .*--encoding"),
        ("a,b\nx,1\n" + "x" * 1_000_001 + ",2\n", "Line 3 .*1,000,000"),
        (",".join(f"c{n}" for n in range(20_001)) + "\n" + "1," * 20_000 + "1\n", "limit of 20,000"),
    ],
    ids=lambda value: repr(value[-20:]),
)
def test_a_broken_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(CatbenchError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ('item,n\n5" nail,1\n6" nail,2\n', [('5" nail', "1"), ('6" nail', "2")]),
        ('item,n\n"a \\"b\\", c",1\n"d",2\n', [('a "b", c', "1"), ("d", "2")]),
        ('path,n\n"C:\\tmp\\",1\n"D:\\",2\n', [("C:\\tmp\\", "1"), ("D:\\", "2")]),
        ("a,b\n's-Hertogenbosch,1\nthe dogs',2\n", [("'s-Hertogenbosch", "1"), ("the dogs'", "2")]),
        ("a,b\n'Value',1\nx,2\ny,3\n", [("'Value'", "1"), ("x", "2"), ("y", "3")]),
        ("a,b\n'p, q',1\nx,2\ny,3\n", [("p, q", "1"), ("x", "2"), ("y", "3")]),
        ("text\nhello, world\nfoo\nbar\n", [("hello, world",), ("foo",), ("bar",)]),
        ('a,b\n\\N,"""x \\""y\\"" z"""\n', [(None, '"x \\"y\\" z"')]),
        ("a,b\nx^,1\n", [("x^", "1")]),
        ("a,b\nx;y;z,1\nu;v;w,2\n", [("x;y;z", "1"), ("u;v;w", "2")]),
        ("name, first;size\nA, B;1,5\nC, D;2,5\n", [("A, B", "1,5"), ("C, D", "2,5")]),
        ('only\nx\n\n""\ny\n\n', [("x",), (None,), (None,), ("y",)]),
        ("0,1,2\n5,a,7\n0,1,2\n", [("5", "a", "7"), ("0", "1", "2")]),
        ("country,2010,2020\nx,5,7\ny,6,9\n", [("x", "5", "7"), ("y", "6", "9")]),
        ("a,,c\nx,1,p\ny,2,q\n", [("x", "1", "p"), ("y", "2", "q")]),
        ("a,,c\nx,u,p\ny,v,q\nz,w,r\n", [("x", "u", "p"), ("y", "v", "q"), ("z", "w", "r")]),
        ("a\tb\n1\tx\t5\n2\ty\t9\n", [("1", "x", "5"), ("2", "y", "9")]),
        ("*,^a.*$\nx ,1\n", [("x", "1")]),
    ],
)
def test_awkward_cells_are_kept(read, content, rows):
    assert read(content)[1] == rows


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("oak,5.5\nelm,7\nash,2\n", {}),
        ("# export\noak,5.5\nelm,7\nash,2\n", {}),
        ("oak,1999\nelm,2004\noak,2011\n", {}),
        ("oak,high\nelm,low\nelm,high\noak,low\n", {}),
        ("oak,high\nelm,low\n", {"header_line": 0}),
    ],
)
def test_a_file_with_no_header_keeps_every_row(read, content, options):
    columns, rows, notices = read(content, **options)
    assert columns == ["column_1", "column_2"]
    assert rows == [tuple(line.split(",")) for line in content.splitlines() if "," in line]
    assert any("no header" in notice for notice in notices) == (not options)


@pytest.mark.parametrize("header", ["text,spam", "#,kind", "# n,kind", "#id,kind"])
def test_an_odd_header_is_still_the_header(read, header):
    columns, _, notices = read(f"{header}\n1a,spam\n2b,ham\n3c,spam\n4d,ham\n")
    assert columns == header.split(",")
    assert ("--header-line 0" in "".join(notices)) == ("spam" in header)


def test_a_row_that_starts_like_a_comment_is_data_unless_told(read):
    content = "# colours\nhex,n\n#f00,1\n# 2 pencil,2\n# a note\nred,3\n"
    _, rows, notices = read(content)
    assert rows == [("#f00", "1"), ("# 2 pencil", "2"), ("red", "3")]
    assert "line 5" in notices[-1]
    assert read(content, comment="#")[1] == [("red", "3")]
    assert read('a,b\n% 5,"x\n"y\n% z",1\n', comment="%")[1] == [("y\n% z", "1")]
    with pytest.raises(CatbenchError, match="Line 5"):
        read(content, comment="none")


@pytest.mark.parametrize("blank", ["", "\n"], ids=["regular", "irregular"])
def test_gaps_as_r_and_mysql_write_them(read, blank):
    columns, rows, _ = read(f'"code","n"\n"1","NA",NA\n{blank}"2",NA,1e-04\n"3","a ""NA"" b",3\n"4","x",4\n')
    assert columns == ["column_1", "code", "n"]
    assert rows[:3] == [("1", "NA", None), ("2", None, "1e-04"), ("3", 'a "NA" b', "3")]
    assert read(f'code,n\nNA,1\n{blank}"a,b",2\n')[1] == [("NA", "1"), ("a,b", "2")]
    assert read(f'a,b\n\\N,"12\\" pipe"\n{blank}"Y","C:\\\\"\n')[1] == [(None, '12" pipe'), ("Y", "C:\\")]
    assert read(f"a\tb\nx\\\ty\t\\N\n{blank}z\t2\n")[1] == [("x\ty", None), ("z", "2")]


def test_a_bare_na_is_still_the_level_that_training_knew(tmp_path):
    (tmp_path / "train.csv").write_text("alley,y\n" + "".join(f"NA,1.{n}\npaved,9.{n}\nmud,5.{n}\n" for n in range(9)))
    (tmp_path / "r.csv").write_text('"alley","n"\nNA,1\n"NA",2\n"mud",3\n')
    model = train(tmp_path / "train.csv", target="y", model="ridge", method="ohe")
    bare, quoted, other = predict(model, tmp_path / "r.csv").table.iloc[:, -1]
    assert bare == quoted < other


def test_a_row_of_bare_separators_can_be_kept(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\nx,1\n,\n\ny,2\n")
    with open_table(tmp_path / "t.csv", make_settings({}), keep_empty_rows=True) as table:
        [part] = table.parts()
    assert (part.cells.rows(), part.lines.tolist()) == ([("x", "1"), (None, None), ("y", "2")], [2, 3, 5])


@pytest.mark.parametrize("form", ["gzip", "zip", "crlf", "parquet"])
def test_piped_input_and_parquet_output_leave_no_named_copy(tmp_path, monkeypatch, form):
    def frames(table):
        for cells in table.batches():
            yield cells
            assert not any((tmp_path / "temp").iterdir())

    pl.DataFrame(ROWS, HEADER, orient="row").write_parquet(parquet := io.BytesIO())
    content = SAVED_AS.get(form) or parquet.getvalue()
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode() if form == "crlf" else content)))
    with open_table("-", make_settings({})) as table:
        assert pl.concat(table.batches()).rows() == ROWS
        write_table(frames(table), tmp_path / "t.parquet")
    assert pl.read_parquet(tmp_path / "t.parquet").rows() == ROWS


def test_flags_override_each_guess(read):
    content = 'notes\nmiasto:n\n"Łódź":1\n'.encode("cp1250")
    found = read(content, separator=":", quote="none", encoding="cp1250", header_line=2)
    assert found[:2] == (["miasto", "n"], [('"Łódź"', "1")])


def test_what_is_skipped_is_reported(read):
    notices = " ".join(read("Sales\n" + CLEAN + ",\n")[2])
    assert "1 line above the header" in notices
    assert "line 7" in notices


def test_a_separator_that_is_not_guessed(read):
    assert "--separator" in read("a b c\nx 1 2\n")[2][0]
    assert read("a b c\nx  1 2\n", separator="space")[1] == [("x", "1", "2")]


def test_the_encoding_is_judged_where_the_accents_are(read):
    assert read(("a,b\n" + "x,1\n" * 100_000 + "é,2\n").encode("cp1252"))[1][-1] == ("é", "2")


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t [1]*.parquet"])
def test_what_is_written_reads_back(tmp_path, name):
    frame = pl.DataFrame(ROWS, HEADER, orient="row")
    write_table([frame[:1], frame[1:]], tmp_path / name)
    assert read_path(tmp_path / name)[:2] == (HEADER, ROWS)


def test_a_failed_write_keeps_the_earlier_file(tmp_path):
    def frames():
        yield pl.DataFrame({"a": ["1"]})
        raise KeyboardInterrupt

    (tmp_path / "t.csv").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_table(frames(), tmp_path / "t.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_paths_that_are_no_table(tmp_path):
    for data, message in ((tmp_path / "no.csv", "no file"), (tmp_path, "folder"), (None, "No data"), (3, "not int")):
        with pytest.raises(CatbenchError, match=message):
            read_path(data)


def test_a_dataframe_of_mixed_objects():
    frame = pd.DataFrame({0: ["a", 1, None, float("nan")], "n": pd.array([1, None, 3, 4], "Int64")})
    assert read_path(frame)[:2] == (["0", "n"], [("a", "1"), ("1", None), (None, "3"), (None, "4")])


@pytest.mark.parametrize("seed", range(150))
def test_a_random_table_in_a_random_dialect_reads_back(read, monkeypatch, seed):
    chance = random.Random(seed)
    pieces = ["oak", "Élan", "x y", "a,b", "c;d", "e|f", 'say "hi"', "it's", "two\nlines", "a\r\nb", "t\tab", "€"]
    makers = [
        lambda: chance.choice(pieces),
        lambda: chance.choice([*pieces, ""]),
        lambda: str(chance.randint(-500, 500)),
        lambda: f"{chance.random() * 100:.2f}".replace(".", ","),
    ]
    columns = [makers[0], *chance.choices(makers, k=chance.randint(1, 5))]
    header = [f"name {place}" for place in range(len(columns))]
    rows = [[make() for make in columns] for _ in range(chance.randint(1, 40))]
    text = io.StringIO(newline="")
    quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    ending = chance.choice(["\n", "\r\n"])
    csv.writer(text, delimiter=chance.choice(",;\t|"), quoting=quoting, lineterminator=ending).writerows(
        [header, *rows]
    )
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", chance.choice([50, 300, 10**6]))
    found = read(text.getvalue().encode(chance.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))
    assert found[:2] == (header, [tuple(cell or None for cell in row) for row in rows])
