"""The error and the warning that steadycast raises."""

from typing import Any


class InputError(ValueError):
    """The data or a setting cannot be used. The message names the cause and the fix."""


class NoSeriesLeft(InputError):
    """Every series failed. `reasons` tells why, by each one's index in the panel."""

    reasons: dict[int, str]
    failed: Any  # the same as a Polars table, with the ids


class SeriesWarning(UserWarning):
    """Some series of a panel failed; the others were not affected."""


class LeftOutWarning(UserWarning):
    """Something given was left out or doubted: a regressor, an unfinished period, a wild value."""
