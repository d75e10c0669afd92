"""What a class states so that a saved model may hold it."""

from typing import ClassVar

# Of the file format. Raise it when a stored class changes after a release.
VERSION = 3


class Stored:
    """A frozen dataclass that is saved field by field.

    A file that lacks a field gets its default. Any other change to the fields needs a
    migration in `forecasting/storage/migrations.py`.
    """

    # Its lasting name in saved files. A subclass that states none of its own cannot be saved.
    stored_as: ClassVar[str]
