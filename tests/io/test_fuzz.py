"""Damaged input must end in a sound panel or a one-line `InputError`, and nothing else.

Set STEADYCAST_FUZZ_ROUNDS for a longer run.
"""

import gzip
import io
import os
import random
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest

import steadycast as sc
from steadycast.core.panel import TIME
from steadycast.io.appending import append_rows
from steadycast.io.formats.output import csv_text
from steadycast.io.future import load_future
from steadycast.io.reader import load_panel

ROUNDS = int(os.environ.get("STEADYCAST_FUZZ_ROUNDS", "150"))
MONTHS = [f"2020-{month:02}-01" for month in range(1, 9)]
SEEDS = [
    "ds,y,x\n" + "".join(f"{day},{n}.5,{n % 3}\n" for n, day in enumerate(MONTHS)),
    "shop,month,sales\n" + "".join(f"{s},{d[:7]},{len(s)}\n" for s in ("a", "bb") for d in MONTHS),
    "Titel;;\n\nDatum;Wert;x\n"
    + "".join(f"1{n}.01.2020;1.23{n},5;1\n" for n in range(8))
    + "Summe;9;",
    "name,2018,2019,2020,2021\na,1,2,3,4\nb,,5,6,\n",
    "time\ty\tx\n"
    + "".join(f"2023-10-29T0{n}:00:00+0{1 + (n < 3)}:00\t{n}\t1\n" for n in range(8)),
    "year,month,v1,v2,v3\n" + "".join(f"2020,{n},{n},1,2\n" for n in range(1, 9)),
    "t,y,x\n" + "".join(f"{n},{n * n},1\n" for n in range(8)),
]
PIECES = [
    *'",;\t\n\r\0 -+.:/()%$e0T9Z\x1b*^é٣²',
    *[
        "inf",
        "nan",
        "1e308",
        "9" * 30,
        "0001-01-01",
        "9999-12-31",
        "2020Q1",
        "Jan",
        "Total",
        "y",
        "ds",
        "unique_id",
        " 25:00",
        " 10:00",
        "+99:99",
        "\n\n",
        '""',
        "\ufeff",
        "-9223372036854775808",
        "^.*$",
        "202013",
    ],
]
OPTIONS = [
    *[{}] * 6,
    {"regressors": "x"},
    {"regressors": "x"},
    {"aggregate": "sum"},
    {"freq": "Q", "aggregate": "sum"},
    {"freq": "W", "aggregate": "sum", "missing": "zero", "as_of": "2020-06"},
    {"missing": "zero"},
    {"since": "2020-02", "as_of": "2021"},
    {"target": "*"},
    {"freq": "M", "aggregate": "mean"},
    {"freq": "B"},
    {"freq": "h", "aggregate": "last"},
    {"freq": 2},
    {"decimal": ","},
    {"date_format": "%d.%m.%Y"},
    {"encoding": "utf-16"},
]


def damage(rng, text):
    for _ in range(rng.randint(0, 4)):
        at, choice = rng.randrange(len(text) + 1), rng.random()
        if choice < 0.6:
            text = text[:at] + rng.choice(PIECES) + text[at + rng.choice([0, 0, 1, 4, 10]) :]
        elif choice < 0.7:
            text = text[:at]
        elif choice < 0.8:
            text = text.replace(
                rng.choice(["x", "y", "2020", ",", "ds", "01", "shop", "month"]), rng.choice(PIECES)
            )
        else:
            lines = text.split("\n")
            lines.insert(rng.randrange(len(lines)), rng.choice(lines))
            text = "\n".join(lines)
    return text


def damaged_bytes(rng, text):
    content = io.BytesIO()
    kind = rng.choice(["text"] * 12 + ["utf-16", "gzip", "parquet", "excel"])
    if kind == "text":
        return text.encode()
    if kind in ("utf-16", "gzip"):
        content.write(text.encode(kind) if kind == "utf-16" else gzip.compress(text.encode()))
    else:
        getattr(pl.read_csv(SEEDS[0].encode()), f"write_{kind}")(content)
    raw = bytearray(content.getvalue())
    raw[rng.randrange(len(raw))] = rng.randrange(256)
    return bytes(raw)


def exercise(data, later, options):
    try:
        panel = load_panel(data, **options)
        assert not np.isinf(panel.values).any()
        assert panel.offsets[-1] == len(panel.values) == len(panel.regressors)
        assert not np.isnan(panel.values[panel.offsets[:-1][panel.lengths > 0]]).any()
        panel.export(panel.table(np.arange(len(panel)), {TIME: panel.lengths}))
        table = sc.read(panel)
        if isinstance(table, pl.DataFrame):
            csv_text(table)
        if panel.regressor_names:
            load_future(panel, later, 2)
        append_rows(panel, later)
    except sc.InputError as error:
        assert min(map(ord, str(error))) >= 32


@pytest.mark.parametrize("seed", range(4))
def test_damaged_input_never_crashes(file, seed):
    for case in range(seed * ROUNDS, (seed + 1) * ROUNDS):
        rng = random.Random(case)
        original, options = rng.choice(SEEDS), rng.choice(OPTIONS)
        text = damage(rng, original)
        data = file(damaged_bytes(rng, text))
        later = file(damage(rng, original), "later.csv")
        if rng.random() < 0.25:
            try:
                data = pl.read_csv(text.encode(), try_parse_dates=rng.random() < 0.5)
            except pl.exceptions.PolarsError:
                continue
            if rng.random() < 0.5:
                data = pd.DataFrame(data.to_dict(as_series=False))
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            warnings.simplefilter("ignore", sc.LeftOutWarning)
            try:
                exercise(data, later, options)
            except BaseException as error:
                error.add_note(f"case {case}: {text!r} with {options}")
                raise
