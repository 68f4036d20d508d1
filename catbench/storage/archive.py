"""The .catbench container: a zip of one JSON manifest and plain NumPy arrays. See docs/formats.md."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import msgspec
import numpy as np

from catbench import __version__
from catbench.base.errors import CatbenchError
from catbench.base.files import PathText, replacing
from catbench.base.text import byte_size

FORMAT = 1
MAX_UNPACKED_BYTES = 8_000_000_000
_MANIFEST = "catbench.json"

Content = TypeVar("Content")
# Gives the concrete types that may stand where a field is declared with the protocol given.
Choices = Callable[[type], Any]


def write_archive(path: PathText, kind: str, content: msgspec.Struct) -> None:
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        stored: set[str] = set()

        def add(name: str, data: bytes) -> None:
            # ZipInfo's fixed date makes equal models equal files.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)

        def store_array(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            buffer = io.BytesIO()
            np.save(buffer, value, allow_pickle=False)
            name = f"arrays/{hashlib.sha256(buffer.getbuffer()).hexdigest()[:24]}.npy"
            if name not in stored:
                stored.add(name)
                add(name, buffer.getvalue())
            return name

        manifest = {"format": FORMAT, "catbench": __version__, "kind": kind, "content": content}
        add(_MANIFEST, msgspec.json.encode(manifest, enc_hook=store_array))


def read_archive(path: PathText, kind: str, content_type: type[Content], choices: Choices) -> Content:
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = _manifest(archive, path)
            if manifest["kind"] != kind:
                use = "predict" if manifest["kind"] == "model" else "encode --using"
                raise CatbenchError(
                    f"{path} holds a saved {manifest['kind']}, not a saved {kind}. Use it with `{use}`."
                )

            @cache
            def array(name: str) -> np.ndarray:
                return np.load(io.BytesIO(archive.read(name)), allow_pickle=False)

            def restore(declared: type, value: Any) -> Any:
                return (
                    array(value)
                    if declared is np.ndarray
                    else msgspec.convert(value, choices(declared), dec_hook=restore)
                )

            return msgspec.convert(manifest["content"], content_type, dec_hook=restore)
    except CatbenchError:
        raise
    except zipfile.BadZipFile:
        raise damaged(path, "it is cut short, or another kind of file") from None
    except OSError as error:
        raise CatbenchError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (msgspec.MsgspecError, LookupError, TypeError, ValueError, RuntimeError, EOFError, zlib.error) as error:
        raise damaged(path, str(error)) from None


def damaged(path: PathText, cause: str) -> CatbenchError:
    return CatbenchError(f"{path} is not a whole .catbench file ({cause[:200]}). Copy it again, or make it anew.")


def _manifest(archive: zipfile.ZipFile, path: PathText) -> dict[str, Any]:
    if _MANIFEST not in archive.namelist():
        raise damaged(path, f"it is a zip file without {_MANIFEST}")
    if (size := sum(member.file_size for member in archive.infolist())) > MAX_UNPACKED_BYTES:
        raise CatbenchError(f"{path} unpacks to {byte_size(size)}, past the limit of {byte_size(MAX_UNPACKED_BYTES)}.")
    manifest = msgspec.json.decode(archive.read(_MANIFEST))
    if manifest["format"] > FORMAT:
        raise CatbenchError(
            f"{path} has format {manifest['format']}, from a newer catbench; this one reads up to {FORMAT}. "
            "Upgrade to use it."
        )
    return manifest
