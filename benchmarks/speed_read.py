"""Time `steadycast.read` on million-row CSV files against Polars' read, date parsing and sort."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import harness  # limits threads, so it comes before the libraries
import numpy as np
import polars as pl

ROWS = 1_000_000


def panel(n_series: int, times: np.ndarray) -> pl.DataFrame:
    names = pl.Series([f"item_{n}" for n in range(n_series)])
    return pl.DataFrame(
        {
            "unique_id": names.gather(np.repeat(np.arange(n_series), len(times))),
            "ds": np.tile(times, n_series),
            "y": np.random.default_rng(0).gamma(5, 20, n_series * len(times)).round(2),
        }
    )


def tables() -> dict[str, pl.DataFrame]:
    daily = panel(1000, np.datetime64("2020-01-01") + np.arange(ROWS // 1000))
    minutes = np.datetime64("2020-01-01", "us") + np.arange(ROWS) * np.timedelta64(1, "m")
    return {
        "1,000 daily series": daily,
        "the same, rows shuffled": daily.sample(fraction=1, shuffle=True, seed=0),
        "the same, roles inferred": daily.select(store="unique_id", day="ds", sales="y"),
        "one series of minutes": panel(1, minutes).drop("unique_id"),
    }


def polars_read(path: Path, keys: list[str]) -> pl.DataFrame:
    return pl.read_csv(path, try_parse_dates=True).sort(keys)


def peak_bytes() -> int:
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024


def large_frame() -> None:
    """Time a frame of 100,000 series, and on Linux report the memory that reading it takes."""
    from steadycast.io.reader import load_panel

    frame = panel(100_000, (np.datetime64("2020-01") + np.arange(48)).astype("M8[D]"))
    load_panel(frame.head(48))
    if sys.platform == "linux":
        Path("/proc/self/clear_refs").write_text("5")  # resets this process's peak
        before = peak_bytes()
        load_panel(frame)
        share = (peak_bytes() - before) / frame.estimated_size()
        print(f"| Extra peak memory for 100,000 monthly series | {share:.1f}x the frame | |")
    harness.compare(
        "Frame of 100,000 series, 4.8M rows", harness.seconds(lambda: load_panel(frame))
    )


def main() -> None:
    import steadycast as sc

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.csv"
        for name, table in tables().items():
            table.write_csv(path)
            ours = harness.seconds(partial(sc.read, path))
            theirs = harness.seconds(partial(polars_read, path, table.columns[:-1]))
            harness.compare(f"Read a million rows: {name}", ours, Polars=theirs)
    # A process of its own, so that memory freed above cannot hide what it needs.
    subprocess.run([sys.executable, __file__, "frame"], check=True)


if __name__ == "__main__":
    large_frame() if sys.argv[1:] == ["frame"] else main()
