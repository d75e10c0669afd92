"""What the checks that refit a model need of it, and what their verdicts can afford."""

from collections.abc import Iterable

from steadycast.core.forecaster import Can
from steadycast.core.panel import Panel
from steadycast.errors import InputError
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
