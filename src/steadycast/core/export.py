"""Tables on the way out: in the caller's frame type, with their id and time types."""

import re
from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import polars as pl

from steadycast.core.panel import run_starts


def describe_type(dtype: Any, library: str) -> dict[str, Any]:
    """Describe an id or time column's own type in JSON values, for `export_frame`."""
    if hasattr(decimal := getattr(dtype, "pyarrow_dtype", dtype), "scale"):
        return {"name": "decimal", "digits": [decimal.precision, decimal.scale]}
    if library == "polars":
        own = {"name": dtype.base_type().__name__, "unit": getattr(dtype, "time_unit", None)}
        return own | ({"categories": list(dtype.categories)} if isinstance(dtype, pl.Enum) else {})
    described: dict[str, Any] = {"name": str(dtype)}
    if library == "pyarrow":
        described |= {"unit": getattr(dtype, "unit", None), "zone": getattr(dtype, "tz", None)}
    elif described["name"] == "category" and dtype.categories.dtype.kind in "OiuU":
        categories = dtype.categories.tolist()
        if all(isinstance(category, str | int) for category in categories):
            described |= {"categories": categories, "ordered": bool(dtype.ordered)}
    return described


def export_frame(
    table: pl.DataFrame, library: str, types: Mapping[str, Any], time_name: str
) -> Any:
    """Convert a table to a library's frame, restoring the described column types."""
    types = {"cutoff": types.get(time_name), **types}
    kind = table[time_name].dtype if time_name in table else pl.Null
    if not (kind.is_temporal() or kind.is_integer()):  # a result of the same name
        types.pop(time_name, None)
    parts = [_restored(part, types.get(part.name)) for part in table.get_columns()]
    if library == "pandas":
        import pandas as pd

        columns = {part.name: _to_pandas_column(part, own) for part, own in parts}
        return pd.DataFrame(columns, pd.RangeIndex(table.height), copy=False)
    if library == "pyarrow":
        import pyarrow as pa

        return pa.table({part.name: _to_arrow_column(part, own) for part, own in parts})
    return pl.DataFrame([_to_polars_column(part, own) for part, own in parts])


def _restored(
    column: pl.Series, own: Mapping[str, Any] | None
) -> tuple[pl.Series, Mapping[str, Any] | None]:
    """Return a column, and what is left to restore of its type. Polars does that for decimals."""
    if own is None or "digits" not in own:
        return column, _restorable(column, own)
    decimals = column.cast(pl.Decimal(*own["digits"]), strict=False)
    return (decimals if decimals.null_count() == column.null_count() else column), None


def _restorable(column: pl.Series, own: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
    """Return `own`, unless future times have outgrown it: small integers, or nanoseconds."""
    if own is None or column.null_count() == len(column):
        return own
    name = own["name"].lower()
    if isinstance(column.dtype, pl.Datetime) and (own.get("unit") == "ns" or "[ns" in name):
        largest = np.iinfo(np.int64).max // 1000
    elif column.dtype.is_integer() and (small := re.match(r"u?int(8|16|32)", name)):
        largest = np.iinfo(small[0]).max
    else:
        return own
    return own if cast(int, column.cast(pl.Int64).max()) <= largest else None


def _to_polars_column(column: pl.Series, own: Mapping[str, Any] | None) -> pl.Series:
    if own is None:
        return column
    if own["name"] == "Enum":
        return column.cast(pl.Enum(own["categories"]))
    if isinstance(column.dtype, pl.Datetime) and own["unit"]:
        return column.cast(pl.Datetime(own["unit"], column.dtype.time_zone))
    if own["name"] == "Categorical" or (column.dtype.is_integer() and own["name"] != "Decimal"):
        return column.cast(getattr(pl, own["name"]))
    return column


def _to_arrow_column(column: pl.Series, own: Mapping[str, Any] | None) -> Any:
    import pyarrow as pa

    array = column.to_arrow(compat_level=pl.CompatLevel.oldest())
    if own and own["name"].startswith("dictionary"):
        return (array.cast(pa.string()) if column.dtype == pl.String else array).dictionary_encode()
    if own is None or own["name"].startswith("decimal"):
        return array
    if own["unit"]:
        return array.cast(pa.timestamp(own["unit"], own["zone"]))
    return array.cast(own["name"])


def _to_pandas_column(column: pl.Series, own: Mapping[str, Any] | None) -> Any:
    import pandas as pd

    name, dtype = own["name"] if own else "", column.dtype
    if isinstance(dtype, pl.Decimal):
        return pd.arrays.ArrowExtensionArray(column.to_arrow())
    if isinstance(dtype, (pl.String, pl.Categorical, pl.Enum)):
        # Ids repeat, so only the distinct runs become Python objects.
        starts = run_starts([column])
        heads = column[starts].to_list()
        runs = np.diff(starts, append=len(column))
        if name == "object":
            return pd.Series(np.array(heads, object).repeat(runs), dtype=object, copy=False)
        kind = _pandas_type(own) or (None if heads else str)
        return pd.Series(heads, dtype=kind).array.repeat(runs)
    if column.null_count() and dtype == pl.Boolean:
        return pd.array(column.to_list(), dtype="boolean")
    if name == "object" and dtype == pl.Date:
        return pd.Series(column.to_list(), dtype=object)
    values = column.to_numpy(writable=True)
    if values.dtype.kind in "Mm":
        if name.startswith("datetime64") and "," not in name:  # NumPy's own type
            return values.astype(name, copy=False)
        times = pd.DatetimeIndex(values.astype("M8[us]", copy=False))
        if zone := getattr(dtype, "time_zone", None):
            times = times.tz_localize("UTC").tz_convert(zone)
        if name.startswith("period"):
            return times.to_period(name[7:-1]).array
        restorable = name.startswith(("timestamp", "date")) and "tz" not in name
        return times.array.astype(name, copy=False) if restorable else times.array
    if own is None or name == str(values.dtype):
        return values
    if column.null_count() and name.startswith(("int", "uint")) and "pyarrow" not in name:
        return pd.array(values, dtype="Int64")  # NumPy's whole numbers have no null
    return pd.Series(values).astype(_pandas_type(own))


def _pandas_type(own: Mapping[str, Any] | None) -> Any:
    import pandas as pd

    if own and "categories" in own:
        return pd.CategoricalDtype(own["categories"], own["ordered"])
    return own["name"] if own and not own["name"].startswith("dictionary") else None
