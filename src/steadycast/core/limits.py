"""Limits on input, set well above real use so that a slip is refused before it fills memory."""

from numbers import Integral, Real

from steadycast.arrays import Bools, Ints
from steadycast.errors import InputError

MAX_FILE_BYTES = 2 * 2**30  # once unpacked
MAX_ROWS = 200_000_000
MAX_COLUMNS = 200_000
MAX_CELLS = 500_000_000
MAX_SHEET_CELLS = 50_000_000  # from the first cell of an Excel sheet to its last
MAX_SPAN = 10_000_000  # periods in one series once its gaps are filled
SPARSE_SPAN, MAX_PERIODS_PER_ROW = 200_000, 100  # a longer series needs a row per so many periods
MAX_GAPS = 50_000_000  # absent periods filled in, over all series
MAX_HORIZON = 100_000
MAX_SEASON_LENGTH = 100_000
MAX_REGRESSORS = 500
MAX_ID_LENGTH = 1_000  # bytes


def check_horizon(horizon: int) -> int:
    """Return the horizon as an `int`, or raise `InputError`."""
    if isinstance(horizon, bool) or not isinstance(horizon, Integral) or horizon < 1:
        raise InputError(f"horizon is {horizon!r}; it must be a whole number of steps, 1 or more.")
    if horizon > MAX_HORIZON:
        raise InputError(f"horizon is {horizon:,}; the limit is {MAX_HORIZON:,} steps.")
    return int(horizon)


def check_season_length(season_length: float) -> None:
    """Raise `InputError` unless this is a number from 1 to the limit."""
    is_number = isinstance(season_length, Real) and not isinstance(season_length, bool)
    if not is_number or not season_length >= 1:
        raise InputError(
            f"season_length is {season_length!r}; it must be a number, 1 or more. "
            "Use 12 for monthly data, or leave it out to read it from the dates."
        )
    if season_length > MAX_SEASON_LENGTH:
        raise InputError(f"season_length is {season_length:,}; the limit is {MAX_SEASON_LENGTH:,}.")


def too_sparse(spans: Ints, counts: Ints) -> Bools:
    """Tell which series would be long only for their gaps, which cost as much time as values."""
    return (spans > SPARSE_SPAN) & (spans > MAX_PERIODS_PER_ROW * counts)


def check_size(count: int, limit: int, what: str) -> None:
    """Raise `InputError` if there are more of `what` than the limit."""
    if count > limit:
        raise InputError(f"{count:,} {what} are more than the limit of {limit:,}; use fewer.")
