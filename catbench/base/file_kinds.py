"""Tell what a file holds from its content, so that an output replaces only a file of its own kind."""

import csv
import gzip
import io
import json
import re
import zipfile
import zlib
from pathlib import Path
from typing import Literal

FileKind = Literal["table", "saved model", "saved encoder", "result", "parameter file", "explanation", "page", "chart"]

_SAMPLE_BYTES = 1 << 16  # Enough rows to tell a table from prose, and under the csv module's limit for one cell.
_MARKS: dict[bytes, FileKind] = {
    rb"PAR1": "table",
    rb"\x89PNG|<svg\b|<\?xml[^>]*>\s*<(!DOCTYPE )?svg\b": "chart",
    rb"\s*<(?i:!doctype html|html)\b": "page",
}
_JSON_KINDS: dict[str, FileKind] = {"tune": "parameter file", "explain": "explanation"}
_SAVED: dict[bytes, FileKind] = {b"model": "saved model", b"encoder": "saved encoder"}


def kind_of(path: Path) -> FileKind | None:
    """None for anything that catbench does not write."""
    try:
        with path.open("rb") as file:
            start = file.read(_SAMPLE_BYTES)
        if start.startswith(b"PK\x03\x04"):
            return _archive_kind(path)
        if start.startswith(b"\x1f\x8b"):
            with gzip.open(path) as unpacked:
                return _text_kind(unpacked.read(_SAMPLE_BYTES))
        if re.match(r'\s*[{\[]\s*["{\[]', _as_text(start)):
            return _json_kind(path)
        return next((kind for mark, kind in _MARKS.items() if re.match(mark, start)), None) or _text_kind(start)
    except OSError, EOFError, ValueError, RuntimeError, csv.Error, zipfile.BadZipFile, zlib.error:
        return None


def _archive_kind(path: Path) -> FileKind | None:
    with zipfile.ZipFile(path) as archive:
        if "indptr.npy" in archive.namelist():  # A sparse matrix.
            return "table"
        if "catbench.json" not in archive.namelist():
            return None
        with archive.open("catbench.json") as manifest:
            found = re.search(rb'"kind":\s*"(\w+)"', manifest.read(_SAMPLE_BYTES))
    return _SAVED.get(found[1]) if found else None


def _json_kind(path: Path) -> FileKind | None:
    content = json.loads(path.read_bytes())
    if not isinstance(content, dict) or "format" not in content:
        return None
    return _JSON_KINDS.get(str(content.get("command")), "result")


def _text_kind(start: bytes) -> FileKind | None:
    """A table's rows all have one length, and none is blank. Prose, code and configs fail that."""
    text = _as_text(start)
    if "\0" in text:
        return None
    for separator in "\t;|,":
        lengths = [len(row) for row in csv.reader(io.StringIO(text.rstrip("\r\n"), newline=""), delimiter=separator)]
        whole = lengths[:-1] if len(start) == _SAMPLE_BYTES else lengths
        if lengths and len(set(whole)) <= 1 and (lengths[0] > 1 or separator == ","):
            return None if lengths[0] == 1 and re.search(r'(?m)^[\w-]+ = ["\[\d]', text) else "table"
    return None


def _as_text(start: bytes) -> str:
    return start.decode(json.detect_encoding(start), "replace")
