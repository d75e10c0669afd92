"""JSON to a table: records, lines of them or columns, however deep under other keys."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import polars as pl

from steadycast.core import limits
from steadycast.errors import InputError
from steadycast.io.columns.time_finder import is_time_name
from steadycast.io.formats.sheets import fullest, named
from steadycast.io.parsing.cells import DATE, TEXT, cell_kind
from steadycast.io.table import Table, texts, unnamed

Record = dict[str, Any]
_START = re.compile(rb'\s*(\[\s*([\[\]{]|[\d.eE+-]+\s*,)|\{\s*["}])')
_KEY = "series"  # the column for the keys of tables that are alike


def is_json(text: bytes) -> bool:
    return bool(_START.match(text))


def read_json(text: bytes, sheet: str | int | None, notes: list[str]) -> Table:
    """Return the records with every value as text, so that they are read as CSV's cells are."""
    try:
        tables = _tables(_decoded(text.decode()), "")
        frames = {name: _frame(records) for name, records in tables.items() if any(records)}
    except RecursionError:
        raise InputError("Its JSON is nested too deeply; give a list of records.") from None
    if not frames:
        raise InputError("Its JSON holds no records.")
    frame = (
        fullest(frames, "key", notes) if sheet is None else frames[named([*frames], sheet, "key")]
    )
    lines = np.arange(1, frame.height + 1)
    return Table(frame=frame, lines=lines, from_text=True, noun="record", separator=",")


def _decoded(text: str) -> Any:
    """Return the one value in the text, or else a list of those that follow each other."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    values, end, between = [], 0, re.compile(r"[^\s,]")
    try:
        while start := between.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            values.append(value)
    except json.JSONDecodeError as error:
        raise InputError(f"Line {error.lineno} is not valid JSON ({error.msg}).") from None
    return values[0] if len(values) == 1 and not _is_timed(values[0]) else values


def _is_nested(node: Any) -> bool:
    return isinstance(node, list | dict)


def _is_flat(node: Any) -> bool:
    return not any(map(_is_nested, node.values() if isinstance(node, dict) else node))


def _is_timed(node: Any) -> bool:
    """Tell one observation from a wrapper around many."""
    if not isinstance(node, dict):
        return False
    return any(is_time_name(key) for key in node) and _is_flat(node)


def _tables(node: Any, path: str) -> dict[str, list[Record]]:
    """Return each table under a node by the keys that lead to it."""
    if isinstance(node, list):
        return _listed(node, path)
    if isinstance(node.get("columns"), list) and isinstance(node.get("data"), list):
        rows = node["data"]  # pandas' "split"
        index = node.get("index") or range(len(rows))
        names = [str(name) for name in node["columns"]]
        if all(isinstance(row, list) for row in rows):
            records = [dict(zip(names, row, strict=False)) for row in rows]
            return {path: _indexed([*zip(map(str, index), records, strict=False)])}
    if node and all(cell_kind(key) != TEXT for key in list(node)[:3]):
        return {path: _indexed(node.items())}
    inner = {key: value for key, value in node.items() if _is_nested(value) and value}
    if records := _from_columns(inner):
        return {path: records}
    parts = {key: _tables(value, f"{path}.{key}".lstrip(".")) for key, value in inner.items()}
    tables = {name: records for part in parts.values() for name, records in part.items()}
    if len(tables) > 1 and len({frozenset(*records[:1]) for records in tables.values()}) == 1:
        keyed = ((key, records) for key, part in parts.items() for records in part.values())
        return {path: [{_KEY: key} | record for key, records in keyed for record in records]}
    return tables


def _listed(items: list[Any], path: str) -> dict[str, list[Record]]:
    items = [item for item in items if item is not None] if not _is_flat(items) else items
    if not items:
        return {}
    if _is_flat(items):
        return {path: [{"y": item} for item in items]}
    if all(isinstance(item, list) and _is_flat(item) for item in items):
        has_header = all(cell_kind(str(cell)) == TEXT for cell in items[0])
        names = [str(c) if has_header else unnamed(n) for n, c in enumerate(items[0], start=1)]
        return {path: [dict(zip(names, row, strict=False)) for row in items[has_header:]]}
    if not all(isinstance(item, dict) for item in items):
        return _tables({f"item {n}": item for n, item in enumerate(items, start=1)}, path)
    first = dict(_leaves(items[0]))
    if any(is_time_name(key) or cell_kind(first[key]) == DATE for key in first):
        return {path: items}
    # Each item is a series that holds its own rows, or else a row without a time.
    tables: dict[str, list[Record]] = {}
    for item in items:
        shared = {key: value for key, value in item.items() if not _is_nested(value)}
        for name, records in (_tables(item, path) or {path: [item]}).items():
            tables.setdefault(name, []).extend(shared | record for record in records)
    return tables


def _from_columns(columns: dict[str, Any]) -> list[Record]:
    """Turn lists of one length, or mappings from the same times or row numbers, into records."""
    if not all(map(_is_flat, columns.values())):
        return []
    lists = {name: cells for name, cells in columns.items() if isinstance(cells, list)}
    if len(lists) > 1:
        if len(set(map(len, lists.values()))) > 1:
            raise InputError("Its JSON lists differ in length; give each column a value per row.")
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    rows: dict[str, Record] = {}
    for name, cells in columns.items():
        if name not in lists and cell_kind(next(iter(cells))) != TEXT:
            for key, cell in cells.items():
                rows.setdefault(key, {})[name] = cell
    return _indexed(rows.items())


def _indexed(rows: Collection[tuple[str, Any]]) -> list[Record]:
    """Make records of values whose keys are times or row numbers."""
    is_time = all(len(key) >= len("2020") for key, _ in rows)
    return [
        ({"date": key} if is_time else {}) | (row if isinstance(row, dict) else {"y": row})
        for key, row in rows
    ]


def _leaves(record: Record, prefix: str = "") -> Iterator[tuple[str, str | None]]:
    """Yield a record's values under names such as `country.id`. Lists inside it are left out."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        elif not isinstance(value, list):
            yield prefix + key, str(value).lower() if isinstance(value, bool) else value


def _frame(records: list[Record]) -> pl.DataFrame:
    rows = [dict(_leaves(record)) for record in records]
    names = dict.fromkeys(name for row in rows for name in row)
    limits.check_size(len(names), limits.MAX_COLUMNS, "columns")
    limits.check_size(len(names) * len(rows), limits.MAX_CELLS, "cells")
    return pl.DataFrame({name: texts([row.get(name) or None for row in rows]) for name in names})
