"""The fitted models of a panel."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeVar, Unpack

import numpy as np
import polars as pl

from steadycast.arrays import Ints
from steadycast.core.batch import Batch
from steadycast.core.panel import Panel
from steadycast.core.readout import LEVELS
from steadycast.core.windows import Windows
from steadycast.errors import InputError
from steadycast.forecasting import tables
from steadycast.forecasting.notes import Remarks, left_out_notes, warn_of
from steadycast.forecasting.predict import predict
from steadycast.forecasting.request import Request
from steadycast.io.formats.output import PathLike
from steadycast.io.options import DataOptions
from steadycast.io.source import files_in
from steadycast.models.fit import Fit
from steadycast.models.fitted import Fitted
from steadycast.models.model import Model
from steadycast.parallel import run_pieces
from steadycast.settings import check_choice
from steadycast.wording import count

Outcome = TypeVar("Outcome")

_TABLES = {
    "summary": tables.summary_rows,
    "coefficients": tables.coefficient_rows,
    "residuals": tables.residual_rows,
    "shocks": tables.shock_rows,
    "weights": tables.weight_rows,
}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Fits:
    """One fit for each series, as `steadycast.fit` returns them. `fits[id]` gives one `Fit`.

    Tables come in the caller's frame type, and are made when they are first asked for.
    """

    model: Model
    panel: Panel
    # Series in rising order, and their fits. After an update, the pieces' series may interleave.
    pieces: tuple[tuple[Ints, Fitted], ...]
    learned_from: Ints  # the rows that each series had when its coefficients were estimated
    # An update that keeps the model starts from the fits as last asked for, however many updates
    # came between. `kept_from` has the rows that those were learned from, or 0 if there is none,
    # and is None before any update. `set_aside` has those that `pieces` has something else for.
    kept_from: Ints | None = None
    set_aside: tuple[tuple[Ints, Fitted], ...] = ()
    inputs: tuple[str, ...] = ()  # the files that were read, which `save` must not replace
    threads: int | None = None
    # What keeps two updates of one file from losing a row; see `storage/versions.py`.
    versions: tuple[dict[str, bytes], ...] = field(default_factory=lambda: ({},))

    def map(
        self, work: Callable[[Fitted, Batch], Outcome], stops: Ints | None = None
    ) -> list[Outcome]:
        """Return `work(fitted, batch)` for each piece, on all its rows or those before `stops`."""
        return run_pieces(lambda p: work(p[1], self._batch(p[0], stops)), self.pieces, self.threads)

    def _batch(self, series: Ints, stops: Ints | None = None) -> Batch:
        stops = self.panel.lengths if stops is None else stops
        return Windows.from_start(self.panel, series, stops[series]).batch()

    def table(self, name: str = "summary") -> pl.DataFrame:
        """Return one of the tables below, by its name, as Polars."""
        rows = self.map(_TABLES[name], self.learned_from if name == "coefficients" else None)
        table = tables.join_rows(self.panel, rows)
        series = np.concatenate([piece.series for piece in rows])
        if (np.diff(series) < 0).any():
            table = table[np.argsort(series, kind="stable")]
        return table.cast(dict.fromkeys("pdqPDQ", pl.Int64)) if name == "summary" else table

    @cached_property
    def reasons(self) -> dict[int, str]:
        """Why each series that was read has no fit, by its index."""
        return {
            int(series[window]): fitted.failure[window]
            for series, fitted in self.pieces
            for window in np.flatnonzero(~fitted.ok)
        }

    def left_out(self) -> list[str]:
        """Word the regressors, the terms and the rows that the fits do not use."""
        offered = self.panel.regressor_names or self.model.terms
        return left_out_notes(self.map(Remarks.of), len(self.panel)) if offered else []

    @property
    def fitted_series(self) -> Ints:
        """The indexes of the series that have a fit."""
        return np.sort(np.concatenate([series[fitted.ok] for series, fitted in self.pieces]))

    @cached_property
    def failed(self) -> pl.DataFrame:
        """`failures` as a Polars table."""
        return self.panel.failure_table(self.reasons)

    @cached_property
    def summary(self) -> Any:
        """A row for each series: its model's form, its criteria, and any regressors `dropped`."""
        return self.panel.export(self.table("summary"))

    @cached_property
    def coefficients(self) -> Any:
        """A row for each coefficient.

        It has the `term`, `estimate`, a robust `se`, its 95% interval `lo` to `hi`, `p`, the
        `scale`, and why a regressor was `left_out`.
        """
        return self.panel.export(self.table("coefficients"))

    @cached_property
    def residuals(self) -> Any:
        """A row for each period: `actual`, `fitted`, and the `residual` on the fitted scale."""
        return self.panel.export(self.table("residuals"))

    @cached_property
    def shocks(self) -> Any:
        """A row for each shock that a robust model fitted around: its time, `kind` and `size`."""
        return self.panel.export(self.table("shocks"))

    @cached_property
    def weights(self) -> Any:
        """A row for each `member` of a blend: its `weight`, and its `loss` in the replay."""
        return self.panel.export(self.table("weights"))

    @property
    def failures(self) -> Any:
        """The series that could not be fitted, each with its `error`."""
        return self.panel.export(self.failed)

    def forecast(
        self,
        horizon: int,
        level: Any = LEVELS,
        future: Any = None,
        quantiles: Any = None,
        point: Literal["mean", "median"] | None = None,
        total_by: str | None = None,
        hierarchy: Any = None,
    ) -> Any:
        """Forecast every fitted series; `steadycast.forecast` describes the arguments.

        The sums of a hierarchy are not stored, so each call fits them.
        """
        request = Request.of(horizon, level, future, quantiles, point, total_by, hierarchy)
        forecasts = predict(self.model, self.panel, request, self.threads, self.pieces)
        if forecasts.failures.keys() - self.reasons.keys():
            self.panel.report_failures(forecasts.failures)
        warn_of(forecasts.cautions)
        return self.panel.export(forecasts.table())

    def update(
        self,
        new_rows: Any,
        refit: Literal["none", "coefficients", "structure"] = "none",
        revise: bool = False,
        partial: bool = False,
        **options: Unpack[DataOptions],
    ) -> Fits:
        """Return new fits that have seen these rows too. The present ones do not change.

        Parameters
        ----------
        new_rows : path, frame, pandas Series or, for a lone series, 1-D array
            Matched by id and time. They may repeat known values, and bring new series. Rows that
            are grouped into periods may also be back-dated.
        refit : "none", "coefficients" or "structure"
            Keep the coefficients, estimate them again, or search again as `steadycast.fit` does.
            A series that is new or has no fit is always fitted afresh. So is one whose kept model
            cannot take its new values, such as one far out of line, which is also warned of.
        revise : bool
            Let the new rows correct known values. Otherwise a contradiction is an error.
        partial : bool
            The rows cover only the series that they name, and the others stay where they were.
            Otherwise, in summed transactions, the others sold nothing.
        **options
            Those of `steadycast.read`, where the new rows differ from the first.

        Examples
        --------
        >>> import steadycast as sc
        >>> fits = sc.fit([1.0, 2.0, 3.0], sc.Drift())
        >>> fits.update([10.0]).forecast(1)["forecast"].to_list()
        [11.0]
        >>> fits.update([10.0], refit="coefficients").forecast(1)["forecast"].to_list()
        [13.0]
        """
        from steadycast.forecasting.update import carry_forward
        from steadycast.io.appending import append_rows

        check_choice("refit", refit, ("none", "coefficients", "structure"))
        appended = append_rows(self.panel, new_rows, revise, partial, **options)
        fits, notes = carry_forward(self, appended, refit)
        if fits.reasons or fits.panel.problems:
            fits.panel.report_failures(fits.reasons)
        warn_of([*appended.cautions, *notes, *fits.left_out()])
        return replace(fits, inputs=self.inputs + files_in(new_rows))

    def save(self, path: PathLike) -> None:
        """Write the fits and their data to a file for `steadycast.load`, which has an example.

        The file appears whole or not at all. It may replace an earlier model, but not the data.
        """
        from steadycast.forecasting.storage.file import save

        save(self, path, self.inputs)

    def __len__(self) -> int:
        return len(self.panel) - self.failed.height

    def __iter__(self) -> Iterator[Any]:
        """Yield the id of each fitted series."""
        keys = [ids[self.fitted_series].tolist() for ids in self.panel.ids] or [
            [self.panel.target_name]
        ]
        return iter(keys[0] if len(keys) == 1 else zip(*keys, strict=True))

    def __getitem__(self, key: Any) -> Fit:
        """Return the fit of the series with this id. Without ids, any key will do."""
        return self.at(self.panel.index(key) if self.panel.ids else 0)

    def at(self, index: int) -> Fit:
        """Return the fit of the series at this index of the panel."""
        reason = self.panel.problems.get(index)
        for series, fitted in self.pieces:
            if series[0] <= index <= series[-1] and index in series:
                one = np.searchsorted(series, [index])
                if not (reason := fitted.failure[one[0]]):
                    learned_from = self._batch(series[one], self.learned_from)
                    return Fit(fitted.take(one), self._batch(series[one]), learned_from)
        raise InputError(f"Series {self.panel.label(index)!r} has no fit: {reason}.")

    def __repr__(self) -> str:
        failed = f", {self.failed.height:,} failed" if self.failed.height else ""
        return f"<Fits of {self.model!r} to {count(len(self), 'series')}{failed}>"
