"""What the reader has to say."""

from dataclasses import dataclass, field


@dataclass
class Notes:
    """The command line and the report show all the notes. Python warns of the cautions."""

    all: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)

    def tell(self, *notes: str) -> None:
        self.all += notes

    def warn(self, note: str) -> None:
        self.all.append(note)
        self.cautions.append(note)
