"""The file that holds fitted models: its header, its checksum, and writing it atomically."""

from __future__ import annotations

import hashlib
import json
import os
import re
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from steadycast import __version__
from steadycast.core.stored import VERSION
from steadycast.errors import InputError
from steadycast.forecasting.storage.versions import DIGEST_BYTES, unchanged
from steadycast.io.formats.output import SAVED_MODEL, PathLike, atomic_path

if TYPE_CHECKING:
    from steadycast.forecasting.fits import Fits

_FIRST_LINE = re.compile(re.escape(SAVED_MODEL) + rb"([1-9]\d{0,8})\n")
_SIZES = struct.Struct("<QQ")  # of the description and of the arrays, once unpacked
_FASTEST_LEVEL = 1  # higher ones take several times as long to save a few percent
_MOST_EXPANSION = 1032  # of deflate
_STORED_FIELDS = ("model", "panel", "pieces", "learned_from", "kept_from", "set_aside")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".parquet", ".xlsx", ".xls", ".gz")


def names_a_table(path: PathLike) -> bool:
    """Tell whether a file's suffix is that of a table."""
    return Path(path).suffix.lower() in _TABLE_SUFFIXES


def is_saved_model(path: PathLike) -> bool:
    """Tell a saved model by its first bytes. A pipe is never one, as looking would use it up."""
    path = os.path.expanduser(path)
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return file.read(len(SAVED_MODEL)) == SAVED_MODEL


def save(fits: Fits, path: PathLike, inputs: Iterable[object] = ()) -> None:
    """Write fits atomically, refusing to replace any of `inputs` or a table."""
    from steadycast.forecasting.storage.codec import Encoder

    path = os.path.expanduser(_as_path(path))
    encoder = Encoder()
    stored = replace(fits, panel=replace(fits.panel, pool=None))  # The rows give the pool again.
    content = {name: encoder.encode(getattr(stored, name)) for name in _STORED_FIELDS}
    description = json.dumps(
        {"written_by": __version__, **content}, separators=(",", ":"), allow_nan=False
    ).encode()
    with (
        unchanged(path, fits.versions),
        atomic_path(path, inputs) as draft,
        draft.open("wb") as file,
    ):
        holds_data = os.path.isfile(path) and os.path.getsize(path) and not is_saved_model(path)
        if holds_data and names_a_table(path):
            raise InputError(f"{path} holds a table, and would be overwritten; use another file.")
        digest, packer = hashlib.sha256(), zlib.compressobj(_FASTEST_LEVEL)

        def write(part: bytes) -> None:
            digest.update(part)
            file.write(part)

        write(b"%s%d\n" % (SAVED_MODEL, VERSION) + _SIZES.pack(len(description), encoder.size))
        for part in (description, *encoder.arrays):
            write(packer.compress(part))
        write(packer.flush())
        file.write(digest.digest())
        if draft.is_file():  # Without this, a power cut could leave the new name on no content.
            file.flush()
            os.fsync(file.fileno())
    fits.versions[-1][os.path.realpath(path)] = digest.digest()


def load(path: PathLike, *, threads: int | None = None) -> Fits:
    """Load the fits that `Fits.save` or `steadycast fit --output` wrote.

    The file holds no code. Only steadycast's own models are built from it, after checks.

    Parameters
    ----------
    path : path
    threads : int, optional
        For forecasts and updates; by default every core.

    Returns
    -------
    Fits
        They forecast exactly as the saved ones did, in the frame type that those were fitted from.

    Examples
    --------
    >>> import tempfile, steadycast as sc
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sc.fit([1.0, 2.0, 3.0], sc.Drift()).save(f"{folder}/line.model")
    ...     sc.load(f"{folder}/line.model").forecast(2)["forecast"].to_list()
    [4.0, 5.0]
    """
    from steadycast.io.source import naming
    from steadycast.parallel import thread_count

    thread_count(threads)
    with naming(_as_path(path)):
        raw = _read(path)
        fits = _rebuild(*_unpack(raw), threads)
    fits.versions[-1][os.path.realpath(os.path.expanduser(path))] = raw[-DIGEST_BYTES:]
    return fits


def _as_path(path: Any) -> PathLike:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path is a {type(path).__name__}; give the name of a file.")
    return path


def _read(path: PathLike) -> bytes:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            if not (start := file.read(len(SAVED_MODEL))):
                raise _damaged("it is empty")
            if not SAVED_MODEL.startswith(start):
                raise InputError(
                    "It is not a saved steadycast model, or its start is damaged; make one with "
                    "fits.save or `steadycast fit --output`."
                )
            return start + file.read()
    except FileNotFoundError:
        raise InputError("There is no such file; check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read it: {error.strerror}.") from None


def _unpack(raw: bytes) -> tuple[bytes, memoryview, int]:
    """Return the description, the arrays and the version, if the file is whole and not too new."""
    if not (first_line := _FIRST_LINE.match(raw)):
        raise _damaged("its first line has no version")
    if (version := int(first_line[1])) > VERSION:
        raise InputError(
            f"It has format version {version}, newer than version {VERSION}, the latest that "
            f"steadycast {__version__} reads; upgrade steadycast, or copy the file again if "
            "it is damaged."
        )
    content = memoryview(raw)[:-DIGEST_BYTES]
    if hashlib.sha256(content).digest() != raw[-DIGEST_BYTES:]:
        raise _damaged("it was cut short or changed, so its checksum does not match")
    try:
        text_size, array_size = _SIZES.unpack_from(content, first_line.end())
        size = min(text_size + array_size, len(raw) * _MOST_EXPANSION)
        body = zlib.decompressobj().decompress(content[first_line.end() + _SIZES.size :], size + 1)
    except (struct.error, zlib.error) as error:
        raise _damaged(f"it cannot be unpacked: {error}") from None
    if len(body) != text_size + array_size:
        raise _damaged("its content is not of the stated size")
    return body[:text_size], memoryview(body)[text_size:], version


def _rebuild(description: bytes, arrays: memoryview, version: int, threads: int | None) -> Fits:
    from steadycast.forecasting.fits import Fits
    from steadycast.forecasting.storage.checks import check_fits
    from steadycast.forecasting.storage.codec import Decoder
    from steadycast.models.pool.gathering import with_pool

    with _refusing(RecursionError, TypeError, ValueError):  # TypeError: a class has no such field
        content, decoder = json.loads(description), Decoder(arrays, version)
        fields = {name: decoder.decode(content[name]) for name in _STORED_FIELDS if name in content}
        fits = Fits(**fields)
    with _refusing(ValueError):
        check_fits(fits)
    return replace(fits, panel=with_pool([fits.model], fits.panel), threads=threads)


@contextmanager
def _refusing(*refusals: type[Exception]) -> Iterator[None]:
    """Blame the file for these errors. Its checksum is right, so any other is a fault of ours."""
    from steadycast.io.table import cause

    try:
        yield
    except refusals as error:
        raise _damaged(f"its content is invalid: {cause(error).rstrip('.')}") from None
    except (ArithmeticError, AttributeError, LookupError, TypeError) as error:
        raise InputError(
            f"The file is just as it was saved, but steadycast {__version__} fails to load it "
            f"({type(error).__name__}: {cause(error)}); keep the file, and report this fault."
        ) from error


def _damaged(reason: str) -> InputError:
    return InputError(f"The saved model is damaged ({reason}); copy it again, or fit again.")
