"""The bytes of a table that is packed with gzip or zip."""

import gzip
import io
import lzma
import re
import zipfile
import zlib
from typing import IO

from steadycast.core import limits
from steadycast.errors import InputError
from steadycast.io.formats.sheets import named, sole
from steadycast.io.table import cause

GZIP, ZIP = b"\x1f\x8b", (b"PK\x03\x04", b"PK\x05\x06")
# What zipfile raises for damage, for a password and for a method that it lacks.
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,
    OSError,
    ValueError,
)
_CHUNK = 1 << 26
_OF_A_WORKBOOK = {"[Content_Types].xml", "content.xml"}
_LITTER = re.compile(r"(?i)(^|[/\\])(__MACOSX|\.[^./\\]|~\$|Thumbs\.db$|desktop\.ini$)|[/\\]$")
# In turn, each of these narrows the choice of file, unless it would leave none.
_LIKELY = (
    r".*\.(csv|tsv|txt|dat|gz|parquet|xls.?|ods|(nd)?jsonl?)$",
    r"(?!.*(read.?me|licen[cs]e|meta.?data|notes|dictionary|datapackage|manifest)[^/]*$)",
    r"(?!.*\.txt$)",
)


def capped(file: IO[bytes] | io.BufferedIOBase, keep: bool = True) -> bytes:
    """Read a stream whose size is not known, up to the limit."""
    chunks, size = [], 0
    while chunk := file.read(_CHUNK):
        size += len(chunk)
        if size > limits.MAX_FILE_BYTES:
            raise InputError(
                f"Unpacked, it passes the limit of {limits.MAX_FILE_BYTES:,} bytes; split it."
            )
        if keep:
            chunks.append(chunk)
    return b"".join(chunks)


def from_gzip(raw: bytes) -> bytes:
    try:
        # Deflate shrinks by 1,032 times at most. What could pass the limit is measured first,
        # so that refusing it takes no memory.
        if len(raw) * 1032 > limits.MAX_FILE_BYTES:
            capped(gzip.GzipFile(fileobj=io.BytesIO(raw)), keep=False)
        return capped(gzip.GzipFile(fileobj=io.BytesIO(raw)))
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Its gzip data are damaged ({error}); copy it again.") from None


def from_zip(
    raw: bytes, sheet: str | int | None, notes: list[str]
) -> tuple[bytes, str | int | None]:
    """Return a zip's table, and `sheet` unless that chose it. A workbook stays packed."""
    try:
        with zipfile.ZipFile(io.BytesIO(raw)) as archive:
            if _OF_A_WORKBOOK.intersection(archive.namelist()):
                return raw, sheet
            names = [name for name in archive.namelist() if not _LITTER.search(name)]
            likely = names
            for pattern in _LIKELY:
                likely = [name for name in likely if re.match(pattern, name, re.I)] or likely
            if sheet is not None and (len(likely) > 1 or sheet in names):
                likely, sheet = [named(names if sheet in names else likely, sheet, "file")], None
            name = sole(likely, names, "file", notes)
            size = archive.getinfo(name).file_size
            limits.check_size(size, limits.MAX_FILE_BYTES, "unpacked bytes")
            with archive.open(name) as file:
                return capped(file), sheet
    except InputError:
        raise
    except DAMAGE as error:
        reason = "it needs a password" if "encrypted" in str(error) else cause(error)
        raise InputError(
            f"It is not a readable zip or Excel workbook ({reason}); unpack it or copy it again."
        ) from None
