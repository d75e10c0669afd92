"""Keep one update of a model file from undoing another that was saved in the meantime.

`Fits.versions` has an entry for the fits as they were made or loaded, and one for each update
since. An entry holds the checksum of each file that those fits were loaded from or saved to.
"""

import hashlib
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from steadycast.errors import InputError

DIGEST_BYTES = hashlib.sha256().digest_size


@contextmanager
def unchanged(path: str, versions: Sequence[dict[str, bytes]]) -> Iterator[None]:
    """Keep other saves off a file while it is replaced, if it is still what was updated."""
    key = os.path.realpath(path)
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        yield
        return
    with open(path, "rb") as lock:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):  # Some network drives have no locks. The check still helps.
                fcntl.flock(lock, fcntl.LOCK_EX)
        known = [version[key] for version in versions if key in version]
        if len(versions) > 1 and known and _checksum(path) not in known:
            raise InputError(
                f"{path} was changed after these fits were loaded from it, and saving would lose "
                "that change; load it again and repeat the update, or save to another file."
            )
        if sys.platform == "win32":  # There an open file cannot be replaced.
            lock.close()
        yield


def _checksum(path: str) -> bytes:
    with open(path, "rb") as file:
        file.seek(max(os.fstat(file.fileno()).st_size - DIGEST_BYTES, 0))
        return file.read()
