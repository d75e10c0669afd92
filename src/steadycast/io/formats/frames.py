"""pandas, Polars and PyArrow frames on the way in. Inside, every table is a Polars frame."""

import re
from typing import Any

import numpy as np
import polars as pl

from steadycast.core.time.moments import offset_of, zone_at_offset
from steadycast.core.time.units import SECOND
from steadycast.errors import InputError
from steadycast.io.parsing.spellings import FIRST_YEAR, LAST_YEAR
from steadycast.io.table import cause, unnamed
from steadycast.settings import first_repeated


def library_of(data: Any) -> str:
    """Name the library whose frames the caller gets back."""
    packages = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    return next((name for name in ("pandas", "pyarrow") if name in packages), "polars")


def import_frame(data: Any) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Convert a frame or pandas Series. Also return each column's own type, for `describe_type`."""
    library = library_of(data)
    if library == "pandas":
        return _from_pandas(data)
    try:
        if library == "pyarrow":
            types = dict(zip(data.schema.names, data.schema.types, strict=True))
            return pl.DataFrame(_with_named_zones(data)), types
        if data is None:
            raise TypeError("it is None")
        frame = data.collect() if isinstance(data, pl.LazyFrame) else pl.DataFrame(data)
    except (AttributeError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"Cannot read this {type(data).__name__} as a table ({cause(error)}); "
            "give a path, a pandas, Polars or PyArrow frame, a pandas Series or a 1-D array."
        ) from error
    return frame, dict(zip(frame.columns, frame.dtypes, strict=True))


def _with_named_zones(table: Any) -> Any:
    import pyarrow as pa

    for place, field in enumerate(table.schema):
        if str(getattr(field.type, "tz", ""))[:1] in ("+", "-"):
            named = pa.timestamp(field.type.unit, zone_at_offset(offset_of(field.type.tz)))
            table = table.set_column(place, field.name, table[place].cast(named))
    return table


def _from_pandas(data: Any) -> tuple[pl.DataFrame, dict[str, Any]]:
    import pandas as pd

    is_series = isinstance(data, pd.Series)
    if is_series:
        columns = [("y" if data.name is None else str(data.name), data)]
    elif isinstance(data, pd.DataFrame):
        columns = [(str(name), column) for name, column in data.items()]
    else:
        raise InputError(f"Cannot read a pandas {type(data).__name__}; give a frame or a Series.")
    names = [name for name, _ in columns]
    if (twice := first_repeated(names)) is not None:
        raise InputError(f"Two columns are named {twice!r}; rename or drop one.")
    index = data.index
    for level, name in reversed(list(enumerate(index.names))):
        values = index.get_level_values(level)
        if name is None and index.nlevels == 1 and values.dtype.kind in "iu":
            # Row numbers left over from sorting or filtering a frame are not times.
            is_years = len(names) == 1 and FIRST_YEAR <= values.min() <= values.max() <= LAST_YEAR
            counts_up = is_series and values.is_monotonic_increasing and values.is_unique
            if not (counts_up or is_years):
                continue
            name = "ds"
        name = unnamed(level) if name is None else name
        if str(name) not in names:
            columns.insert(0, (str(name), values))
    frame = pl.DataFrame([_from_pandas_column(column).alias(name) for name, column in columns])
    return frame, {name: column.dtype for name, column in columns}


def _from_pandas_column(column: Any) -> pl.Series:
    import pandas as pd

    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biufMm":
        return _from_numpy(column.values)
    array = column.array
    if isinstance(dtype, pd.PeriodDtype):
        return _from_pandas_column(pd.Index(array.to_timestamp()))
    if isinstance(dtype, pd.CategoricalDtype):
        codes = pl.Series(array.codes)
        return _from_pandas_column(dtype.categories).gather(codes.set(codes < 0, None))
    if isinstance(dtype, pd.DatetimeTZDtype):
        file = re.search(r"zoneinfo/(.+)'", repr(dtype.tz))  # dateutil tells no more than this
        zone = getattr(dtype.tz, "key", None) or getattr(dtype.tz, "zone", file and file[1])
        if not zone:
            last = array.max()
            zone = zone_at_offset(
                0 if last is pd.NaT else int(last.utcoffset().total_seconds()) * SECOND
            )
        return _from_numpy(array.tz_convert(None).to_numpy()).cast(pl.Datetime("us", zone))
    if getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(array.__arrow_array__())
    if dtype.kind == "c":  # refused as a target, where its text would pass for a number and a unit
        return pl.Series(column.to_numpy().tolist(), dtype=pl.Object)
    cells = np.asarray(array, dtype=object)
    if (kind := pd.api.types.infer_dtype(cells, skipna=False)) != "string":  # Some may be missing.
        kind = pd.api.types.infer_dtype(cells := array.to_numpy(dtype=object, na_value=None))
    if kind in ("string", "integer", "floating", "boolean", "date"):
        return pl.Series(cells.tolist(), strict=False)
    # Mixed cells, decimals and stamps with differing offsets are read as a file's text would be.
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _from_numpy(values: np.ndarray) -> pl.Series:
    if values.dtype.kind not in "Mm":
        return pl.Series(values)
    micros = pl.Series(values.astype(f"{values.dtype.kind}8[us]", copy=False).view(np.int64))
    if (unknown := np.isnat(values)).any():
        micros.scatter(np.flatnonzero(unknown), None)
    return micros.cast(pl.Datetime if values.dtype.kind == "M" else pl.Duration)
