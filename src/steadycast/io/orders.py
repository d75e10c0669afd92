"""Order numbers, by which an update tells a second, equal order from one that is given again."""

import re

import numpy as np
import polars as pl

from steadycast.arrays import Ints
from steadycast.core.time.units import Moments
from steadycast.io.columns.roles import Roles
from steadycast.io.table import GLANCE, Table, is_unnamed, name_key

_SHARE_AT_ONE_TIME = 0.9  # A long order may be keyed in over two minutes.
_NAMES = re.compile("order|invoice|receipt|transaction|ticket|document")


def order_column(table: Table, roles: Roles, moments: Moments) -> str:
    """Name the unused column that numbers the orders, if there is one."""
    times, found = moments.instant[:GLANCE], {}
    for name in table.others(roles.columns):
        cells = table[name].head(GLANCE)
        if cells.dtype.is_numeric() or cells.dtype in (pl.String, pl.Categorical):
            numbers = as_numbers(cells)
            is_amount = cells.cast(pl.String).str.contains(r"^\W*\d+[.,]\d*[1-9]\d*$").any()
            if not (is_amount or is_unnamed(name)) and are_orders(numbers, times):
                found[name] = bool(_NAMES.search(name_key(name))), len(np.unique(numbers))
    return max(found, key=found.__getitem__, default="")


def as_numbers(orders: pl.Series) -> Ints:
    """Read the last letters and digits in base 36, which a file and a frame agree on. Blank: 0."""
    runs = orders.rle().struct
    text = runs["value"].cast(pl.String).str.replace_all(r"\.0$|[^0-9A-Za-z]", "").str.tail(12)
    numbers = text.str.to_integer(base=36, strict=False).fill_null(0)
    return np.repeat(numbers.to_numpy(), runs["len"].to_numpy())


def are_orders(numbers: Ints, times: Ints) -> bool:
    """An order has one time, unlike a customer, a status or a row's number in each export."""
    pairs = pl.DataFrame({"number": numbers, "time": times}).unique()
    return bool(pairs["number"].is_unique().sum() >= _SHARE_AT_ONE_TIME * pairs.height)
