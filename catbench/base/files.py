"""Write files whole or not at all, and never over an input or a file of another kind."""

import os
import secrets
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from catbench.base.errors import CatbenchError
from catbench.base.file_kinds import FileKind, kind_of

PathText = str | os.PathLike[str]
_STDIN, _STDOUT = 0, 1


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
    for path in (Path(output) for output in outputs if output is not None):
        if _file_identity(path, _STDOUT) in sources:
            name = "that stdout is redirected to" if str(path) == "-" else path
            raise CatbenchError(f"Will not write over the input {name}. Choose another output name.")
        if str(path) == "-":
            continue
        if path.is_dir():
            raise CatbenchError(f"Cannot write {path}: it is a folder. Name a file.")
        if _is_stream(path):
            continue
        with _explaining(path):
            final = Path(os.path.realpath(path))
            trial = _beside(final)
            trial.touch(exist_ok=False)
            trial.unlink()
        if final in taken:
            raise CatbenchError(f"Two outputs would go to {path}. Give each its own name.")
        taken.add(final)
        if path.exists() and not os.access(path, os.W_OK):
            raise CatbenchError(f"Cannot write {path}: it is read-only. Choose another output name.")


def check_kind(kind: FileKind, *outputs: PathText | None) -> None:
    """Refuse to replace a file that holds something else: its name was most likely a slip."""
    for path in (Path(output) for output in outputs if output is not None and str(output) != "-"):
        if path.is_file() and not _is_stream(path) and path.stat().st_size and (found := kind_of(path)) != kind:
            raise CatbenchError(
                f"Will not replace {path}, which is {f'a {found}' if found else 'another kind of file'}, with a "
                f"{kind}. Choose another output name, or delete that file first."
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
        with _explaining(path):
            yield path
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
    except (OSError, ValueError):
        return None
    return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else None


def _is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/stdout, is written to, never replaced."""
    return path.exists() and (not path.is_file() or path.absolute().parts[1:] == ("dev", "stdout"))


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
