"""Write files whole or not at all, and never over an input."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from catbench.base.errors import CatbenchError

PathText = str | os.PathLike[str]


def check_outputs(outputs: Iterable[PathText | None], inputs: Iterable[object] = ()) -> None:
    """Refuse, before the long work starts, any output that could not be written at the end."""
    sources = [Path(source) for source in inputs if isinstance(source, str | os.PathLike) and Path(source).is_file()]
    taken: set[Path] = set()
    for path in (Path(output) for output in outputs if output is not None and str(output) != "-"):
        if path.is_dir():
            raise CatbenchError(f"Cannot write {path}: it is a folder. Name a file.")
        if _is_stream(path):
            continue
        if path.exists() and any(path.samefile(source) for source in sources):
            raise CatbenchError(f"Will not write over the input {path}. Choose another output name.")
        if path.resolve() in taken:
            raise CatbenchError(f"Two outputs would go to {path}. Give each its own name.")
        taken.add(path.resolve())
        if path.exists() and not os.access(path, os.W_OK):
            raise CatbenchError(f"Cannot write {path}: it is read-only. Choose another output name.")
        with _explaining(path):
            trial = _beside(path.resolve())
            trial.touch(exist_ok=False)
            trial.unlink()


@contextmanager
def replacing(destination: PathText) -> Iterator[Path]:
    """Yield a path to write to. It takes the destination's place only if the block succeeds."""
    path = Path(destination)
    if _is_stream(path):
        with _explaining(path):
            yield path
        return
    final = path.resolve()
    partial = _beside(final)
    try:
        with _explaining(path):
            yield partial
            if final.exists():
                partial.chmod(final.stat().st_mode)
            partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)


def write_file(destination: PathText, content: str | bytes) -> None:
    with replacing(destination) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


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
