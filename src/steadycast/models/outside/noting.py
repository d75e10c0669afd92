"""A model that keeps notes on what had to be made up for it."""

from dataclasses import dataclass
from functools import cached_property

from steadycast.models.model import Model


@dataclass(frozen=True, kw_only=True)
class Noting(Model):
    """Its notes fill while it forecasts, so they are read after the work."""

    @cached_property
    def _noted(self) -> set[str]:
        return set()

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(note.replace("{}", self.name, 1) for note in sorted(self._noted))

    def note(self, sentence: str) -> None:
        """Keep a sentence, with {} for the model's name."""
        self._noted.add(sentence)
