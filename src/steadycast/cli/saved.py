"""What the commands that read or write a saved model share."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from steadycast.cli.output import Output
from steadycast.cli.status import Exit, say
from steadycast.forecasting.storage import file as storage
from steadycast.wording import count

if TYPE_CHECKING:
    from steadycast.forecasting.fits import Fits

_TABLES = ("summary", "coefficients", "residuals", "shocks", "weights")


def load_model(path: str, threads: int | None) -> Fits:
    """Load a saved model, and say what it is."""
    fits = storage.load(path, threads=threads)
    say(f"Loaded {fits.model.name} for {count(len(fits), 'series')} from {path}.")
    return fits


def write_fits(fits: Fits, output: Output, notes: Sequence[str] = ()) -> Exit:
    """Write the tables of fits, and save the fits if --output asks for that."""
    saves = output.path is not None and not storage.names_a_table(output.path)
    if output.path and not saves:
        notes = [*notes, "The model is not saved; for that, use a name such as --output my.model."]
    return output.write(
        {name: partial(fits.table, name) for name in _TABLES},
        verdict=fits[next(iter(fits))].summary() if len(fits.panel) == 1 else "",
        notes=notes,
        failures=fits.failed,
        save=partial(storage.save, fits, inputs=output.inputs) if saves else None,
    )
