"""Write files whole or not at all, and never over an input or a file of another kind."""

import os
import secrets
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from catbench.base.errors import CatbenchError
from catbench.base.file_kinds import FileKind, kind_of
from catbench.base.text import printable

PathText = str | os.PathLike[str]
_STDIN, _STDOUT = 0, 1
# CSV under one of these names would be a file that nothing opens.
_UNWRITTEN_FORMATS = (".xlsx", ".xls", ".ods", ".feather", ".arrow", ".zip", ".bz2", ".xz", ".zst")
_NOT_JSON = (".csv", ".tsv", ".parquet", ".gz", ".md", ".markdown", ".html", ".htm", *_UNWRITTEN_FORMATS)


class _Written(NamedTuple):
    """A finished output that has yet to take its place."""

    name: Path  # As the user gave it.
    partial: Path
    final: Path


_waiting: ContextVar[list[_Written] | None] = ContextVar("waiting", default=None)


def check_outputs(outputs: Iterable[PathText | None], inputs: Iterable[object] = ()) -> None:
    """Refuse, before the long work starts, any output that could not be written at the end."""
    sources = {_file_identity(source, _STDIN) for source in inputs if isinstance(source, str | os.PathLike)} - {None}
    taken: set[Path] = set()
    for output in (output for output in outputs if output is not None):
        path = Path(output)
        if _file_identity(path, _STDOUT) in sources:
            name = "that stdout is redirected to" if str(path) == "-" else path
            raise CatbenchError(f"Will not write over the input {name}. Choose another output name.")
        if str(path) == "-":
            continue
        if path.is_dir() or str(output).endswith(("/", os.sep)):
            raise CatbenchError(f"Cannot write {path}: it is a folder. Name a file.")
        if _is_stream(path):
            continue
        final = Path(os.path.realpath(path))
        with _explaining(path):
            _try_writing(final)
        if final in taken:
            raise CatbenchError(f"Two outputs would go to {path}. Give each its own name.")
        taken.add(final)
        if path.exists() and not os.access(path, os.W_OK):
            raise CatbenchError(f"Cannot write {path}: it is read-only. Choose another output name.")


def check_kind(kind: FileKind, *outputs: PathText | None) -> None:
    """Refuse to replace a file that holds something else: its name was most likely a slip."""
    for path in (Path(output) for output in outputs if output is not None and str(output) != "-"):
        if kind == "table" and path.suffix.lower() in _UNWRITTEN_FORMATS:
            raise CatbenchError(f"Cannot write a table as {path.suffix}. Name a .csv, .csv.gz, .tsv or .parquet file.")
        if path.is_file() and not _is_stream(path) and path.stat().st_size and (found := kind_of(path)) != kind:
            raise CatbenchError(
                f"Will not replace {path}, which is {f'a {found}' if found else 'another kind of file'}, with a "
                f"{kind}. Choose another output name, or delete that file first."
            )
        if kind == "result" and path.suffix.lower() in _NOT_JSON:
            raise CatbenchError(
                f"Cannot write a result as {path.suffix}: it is JSON. Name a .json file. "
                "For CSV or Markdown, use --format and redirect stdout."
            )


@contextmanager
def all_or_none() -> Iterator[None]:
    """Files written in the block take their places together, and only if it succeeds. Blocks may be nested."""
    if _waiting.get() is not None:
        yield
        return
    waiting: list[_Written] = []
    token = _waiting.set(waiting)
    try:
        yield
        commit_outputs()
    finally:
        _waiting.reset(token)
        for written in waiting:
            written.partial.unlink(missing_ok=True)


def commit_outputs() -> None:
    """Put the files that `all_or_none` holds back in their places now, whatever becomes of its block."""
    waiting = _waiting.get() or []
    with ExitStack() as stack:
        for written in waiting:
            stack.enter_context(_explaining(written.name))
            if written.final.exists():
                written.partial.chmod(written.final.stat().st_mode)
            if written is not waiting[-1]:
                stack.enter_context(_restoring(written.final))
            written.partial.replace(written.final)
    waiting.clear()


@contextmanager
def replacing(destination: PathText) -> Iterator[Path]:
    """Yield a path to write to. It takes the destination's place only if the block succeeds."""
    path = Path(destination)
    if _is_stream(path):
        with _explaining(path), _shown_on(path) if _is_terminal(path) else nullcontext(path) as stream:
            yield stream
        return
    final = Path(os.path.realpath(path))
    written = _Written(path, _beside(final), final)
    with all_or_none():
        waiting = _waiting.get()
        assert waiting is not None
        waiting.append(written)
        try:
            with _explaining(path):
                yield written.partial
        except BaseException:
            written.partial.unlink(missing_ok=True)
            waiting.remove(written)
            raise


def write_file(destination: PathText, content: str | bytes) -> None:
    with replacing(destination) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def making_folder(folder: PathText | None) -> Iterator[None]:
    """Make a folder for outputs, or refuse one that cannot take any. If it is new and stays empty, it goes again."""
    new = [] if folder is None else [path for path in (Path(folder), *Path(folder).parents) if not path.exists()]
    try:
        if folder is not None:
            if Path(folder).is_file():
                raise CatbenchError(f"Cannot use {folder} as a folder: it is a file. Name another.")
            with _explaining(Path(folder)):
                Path(folder).mkdir(parents=True, exist_ok=True)
                _try_writing(Path(folder, "trial"))
        yield
    finally:
        with suppress(OSError):
            for path in new:
                path.rmdir()


@contextmanager
def _restoring(path: Path) -> Iterator[None]:
    """Keep the file aside, and put it back if the block fails."""
    earlier = _beside(path)
    with suppress(FileNotFoundError):
        path.replace(earlier)
    try:
        yield
    except BaseException:
        if earlier.exists():
            earlier.replace(path)
        else:
            path.unlink(missing_ok=True)
        raise
    earlier.unlink(missing_ok=True)


def _file_identity(path: PathText, dash: int) -> tuple[int, int] | None:
    """Equal for all the names of one file. `-` stands for the descriptor given, which a shell may have redirected."""
    try:
        found = os.fstat(dash) if str(path) == "-" else Path(path).stat()
    except OSError, ValueError:
        return None
    return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else None


def _is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/stdout, is written to, never replaced."""
    return path.exists() and (not path.is_file() or path.absolute().parts[1:] == ("dev", "stdout"))


def _is_terminal(path: Path) -> bool:
    if not path.is_char_device():
        return False
    with path.open("wb") as device:
        return device.isatty()


@contextmanager
def _shown_on(terminal: Path) -> Iterator[Path]:
    """Yield a path to write to. Its text then goes to the terminal, without the escapes that cells may hold."""
    with TemporaryDirectory(prefix="catbench-") as folder:
        yield (path := Path(folder, "output"))
        terminal.write_text(printable(path.read_bytes().decode(errors="replace"), keep="\n\t"), errors="replace")


def _try_writing(path: Path) -> None:
    trial = _beside(path)
    trial.touch(exist_ok=False)
    trial.unlink()


def _beside(path: Path) -> Path:
    return path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.partial")


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = "its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror or error
        raise CatbenchError(f"Cannot write {path}: {cause}. Any earlier file of that name is unchanged.") from None
