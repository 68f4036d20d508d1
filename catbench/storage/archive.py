"""The .catbench container: a zip of one JSON manifest and plain NumPy arrays. See docs/formats.md."""

import hashlib
import io
import math
import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import msgspec
import numpy as np

from catbench import __version__
from catbench.base.errors import CatbenchError
from catbench.base.files import PathText
from catbench.base.text import byte_size

FORMAT = 2
MAX_UNPACKED_BYTES = 8_000_000_000
_MANIFEST = "catbench.json"
# The memory that a file may take before it has shown that its parts fit together: a fixed amount, and a multiple of
# its size that is ample for names, indices and trees.
_FREE_BYTES, _BYTES_PER_BYTE = 300_000_000, 50
_BEST_PACKING = 250  # Our level of compression shrinks nothing further, not even zeros.
_BYTES_PER_VALUE = 100  # What Python takes for a short text, list or dict.
_PARSING_COST = 8  # An array of bytes holds a library's model, which takes several times its size to read.

# Gives the concrete types that may stand where a field is declared with the protocol given.
Choices = Callable[[type], Any]


def packed(kind: str, content: msgspec.Struct) -> bytes:
    members: dict[str, bytes] = {}

    def store_array(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        buffer = io.BytesIO()
        np.save(buffer, value, allow_pickle=False)
        name = f"arrays/{hashlib.sha256(buffer.getvalue()).hexdigest()[:24]}.npy"
        members[name] = buffer.getvalue()
        return name

    manifest = {"format": FORMAT, "catbench": __version__, "kind": kind, "content": content}
    members[_MANIFEST] = msgspec.json.encode(manifest, enc_hook=store_array)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            # ZipInfo's fixed date makes equal models equal files.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)
    return file.getvalue()


def unpacked[Content](
    file: IO[bytes],
    path: PathText,
    kind: str,
    content_type: type[Content],
    choices: Choices,
    check: Callable[[Content], None],
) -> Content:
    """`check` raises if the shapes or indices do not fit together. `path` names the file in errors."""
    size = file.seek(0, os.SEEK_END)
    with blamed_on(path), zipfile.ZipFile(file) as archive:
        members = Members(archive, size, _MANIFEST)
        manifest = members.manifest()
        if manifest["format"] > FORMAT:
            raise CatbenchError(
                f"{path} has format {manifest['format']}, from a newer catbench; this one reads up to {FORMAT}. "
                "Upgrade to use it."
            )
        if manifest["kind"] != kind:
            use = {"model": "predict", "encoder": "encode --using"}[manifest["kind"]]
            raise CatbenchError(f"{path} holds a saved {manifest['kind']}, not a saved {kind}. Use it with `{use}`.")

        def checked(array: Callable[[str], np.ndarray]) -> Content:
            def restore(declared: type, value: Any) -> Any:
                if declared is np.ndarray:
                    return array(value)
                return msgspec.convert(value, choices(declared), dec_hook=restore)

            content = msgspec.convert(manifest["content"], content_type, dec_hook=restore)
            check(content)
            return content

        content = checked(members.outline)
        return checked(members.array) if members.left_unread else content


@contextmanager
def blamed_on(path: PathText) -> Iterator[None]:
    """Whatever goes wrong while a file's own values are in use, the file is the cause."""
    try:
        with np.errstate(all="ignore"):
            yield
    except CatbenchError:
        raise
    except Exception as error:
        cause = "it is cut short, or another kind of file" if isinstance(error, zipfile.BadZipFile) else str(error)
        raise CatbenchError(
            f"{path} is not a whole .catbench file ({cause[:200]}). Copy it again, or make it anew."
        ) from None


class Members:
    """Reads a zip's members, trusting none of the sizes that they claim."""

    def __init__(self, archive: zipfile.ZipFile, file_size: int, manifest: str) -> None:
        self._archive, self._manifest, self._arrays = archive, manifest, dict[str, np.ndarray]()
        self._allowance = _FREE_BYTES + _BYTES_PER_BYTE * file_size
        self._unread_bytes = 0
        if manifest not in archive.namelist():
            raise ValueError(f"it is a zip file without {manifest}")
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in archive.infolist()):
            raise ValueError("it is packed in another way")
        limit = min(MAX_UNPACKED_BYTES, _FREE_BYTES + _BEST_PACKING * file_size)
        if (size := sum(member.file_size for member in archive.infolist())) > limit:
            raise ValueError(f"it unpacks to {byte_size(size)}, past its limit of {byte_size(limit)}")

    @property
    def left_unread(self) -> bool:
        return self._unread_bytes > 0

    def manifest(self) -> Any:
        size = self._archive.getinfo(self._manifest).file_size
        self._spend(2 * size)
        with self._archive.open(self._manifest) as member:
            text = member.read(size)
        self._spend(_BYTES_PER_VALUE * sum(map(text.count, (b",", b"[", b"{", b":"))))
        return msgspec.json.decode(text)

    def outline(self, name: str) -> np.ndarray:
        """The array, or zeros that take no memory in place of weights that are too large to read on trust."""
        with self._archive.open(name) as member:
            if np.lib.format.read_magic(member) != (1, 0):
                raise ValueError(f"{name} is of an unknown version")
            shape, _, kind = np.lib.format.read_array_header_1_0(member)
            size = math.prod(shape) * kind.itemsize
            if kind.kind not in "biuf" or size != self._archive.getinfo(name).file_size - member.tell():
                raise ValueError(f"{name} does not hold the numbers that it claims")
        if kind.kind == "f" and size > self._allowance / 2:
            self._unread_bytes += size
            if self._unread_bytes > MAX_UNPACKED_BYTES:
                raise ValueError(f"its arrays take more than {byte_size(MAX_UNPACKED_BYTES)}")
            return np.broadcast_to(kind.type(0), shape)
        # Every mention counts, since each is checked and used.
        self._spend(size * _PARSING_COST if kind == np.uint8 else size)
        return self.array(name)

    def array(self, name: str) -> np.ndarray:
        if name not in self._arrays:
            with self._archive.open(name) as member:
                self._arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
        return self._arrays[name]

    def _spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise ValueError("it unpacks to far more than a model of its size holds")
