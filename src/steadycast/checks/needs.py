"""What the checks that refit a model need of it, and what their verdicts can afford."""

from collections.abc import Iterable
from typing import Any

from steadycast.core.forecaster import Can
from steadycast.core.panel import Panel
from steadycast.errors import InputError
from steadycast.io.options import DataOptions
from steadycast.models.choice import chosen
from steadycast.models.inputs import load_for, require_use
from steadycast.models.model import Model

_MOST_SERIES, _MOST_ROWS = 50, 20_000


def require_values(models: Iterable[Model]) -> None:
    """Refuse a model that only calls the direction."""
    for model in models:
        if Can.VALUES not in model.can:
            raise InputError(
                f"{model.name} calls only up or down and forecasts no values; score it with "
                "backtest, or choose another model."
            )


def is_quick(panel: Panel) -> bool:
    """Tell whether a verdict may wait for a table that costs more than the check itself."""
    return len(panel) <= _MOST_SERIES and bool(panel.lengths.max() <= _MOST_ROWS)


def load_for_values(model: Any, data: Any, options: DataOptions) -> tuple[Model, Panel]:
    """Return the model that was asked for, which must forecast values, and the data for it."""
    model = chosen(model)
    require_values([model])
    panel = load_for([model], data, **options)
    require_use(model, panel)
    return model, panel
