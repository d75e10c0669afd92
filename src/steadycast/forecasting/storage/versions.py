"""Keep a save from undoing what was written to a model file since the fits were loaded from it.

`Fits.versions` has an entry for the fits as they were made or loaded, and one for each update
since. An entry holds the checksum of each file that those fits were loaded from or saved to.
"""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from steadycast.errors import InputError

DIGEST_BYTES = hashlib.sha256().digest_size


@contextmanager
def unchanged(path: str, versions: Sequence[dict[str, bytes]]) -> Iterator[None]:
    """Keep other saves off a file while it is replaced, if it is still as these fits knew it."""
    if not os.path.isfile(path):
        yield
        return
    from filelock import FileLock

    file = Path(os.path.realpath(path))
    known = [version[str(file)] for version in versions if str(file) in version]
    lock = file.with_name(f".{file.name}.lock")
    try:
        with FileLock(lock):
            try:
                if known and _checksum(file) not in known:
                    raise InputError(
                        f"{path} was changed after these fits were loaded from it, and saving "
                        "would lose that change; load it again and repeat the update, or save to "
                        "another file."
                    )
                yield
            finally:
                # Whoever waits notices, and locks a new file. On Windows, filelock removes it.
                with suppress(PermissionError):
                    lock.unlink()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(os.fstat(file.fileno()).st_size - DIGEST_BYTES, 0))
        return file.read()
