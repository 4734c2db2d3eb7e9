"""What readers have to say besides their result."""

from dataclasses import dataclass, field

from rarescore.errors import RarescoreError


@dataclass
class Remarks:
    """Notes, warnings and problems, gathered while reading.

    A note says what a reader chose, may name anything, and is never shown by the container.
    A warning goes into metrics.json, so it holds no name. A problem stops the reading, unless
    `keep_going` is set, as it is for `rarescore check`.
    """

    keep_going: bool = False
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    problems: list[RarescoreError] = field(default_factory=list)

    def note(self, text: str) -> None:
        """Record a choice, once."""
        if text not in self.notes:
            self.notes.append(text)

    def warn(self, text: str) -> None:
        """Record a public warning, once."""
        if text not in self.warnings:
            self.warnings.append(text)

    def problem(self, error: RarescoreError) -> None:
        """Raise the error, or record it when every problem is wanted."""
        if not self.keep_going:
            raise error
        self.problems.append(error)
