"""What rarescore says besides its figures: notes, warnings and errors.

Each has two texts. The local one is for someone who holds the files, and may name ids and values.
The public one is what the container shows to a participant. It must hold no label, no hidden name,
and nothing that an algorithm wrote, since an algorithm has seen the hidden images.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from rarescore.display import printable


@dataclass(frozen=True)
class Message:
    """One thing to say, in parts that code can use without reading the sentence."""

    level: Literal["note", "warning", "error"]
    """A note says what was chosen, a warning what could mislead, and an error what was refused."""
    text: str
    public: str | None = None
    """All that the container may show. Without it, the message is for local use alone."""
    source: str = ""
    """The file or folder that the text is about."""
    remedy: str = ""
    """What to do locally. It may name a flag, which nobody can give the container."""
    before_figure: str = ""
    """If the text ends in a submission's own figure, the words before it, which others share."""

    def __str__(self) -> str:
        opening = f"{self.source}: " if self.source else ""
        return opening + " ".join(filter(None, [self.text, self.remedy]))


def public_warning(text: str) -> Message:
    """A warning that holds no name, and so goes into metrics.json as it is."""
    return Message("warning", text, public=text)


def texts_of(messages: Iterable[Message], level: str) -> tuple[str, ...]:
    """The local text of each message of one level."""
    return tuple(str(message) for message in messages if message.level == level)


def note_lines(notes: Iterable[str]) -> str:
    """The notes as they are printed, each on a line of its own."""
    return "".join(f"Note: {printable(note)}\n" for note in notes)


class RarescoreError(ValueError):
    """Input that rarescore refuses, with a message that says where and what to do."""

    exit_code = 1

    def __init__(
        self, text: str, *, public: str | None = None, source: str = "", remedy: str = ""
    ) -> None:
        self.message = Message("error", text, public, source, remedy)
        super().__init__(str(self.message))

    def with_remedy(self, remedy: str) -> Self:
        """The same error, with more words at the end of the local text."""
        self.message = replace(self.message, remedy=f"{self.message.remedy} {remedy}".lstrip())
        self.args = (str(self.message),)
        return self

    @property
    def public(self) -> str:
        """The stated public text, or else the local one without its remedy."""
        return self.message.public or str(replace(self.message, remedy=""))


class InputError(RarescoreError):
    """A fault found by a reader that does not know whose file it has. See `blame`."""


class SubmissionError(RarescoreError):
    """The predictions are at fault."""


class UsageError(RarescoreError):
    """The command or call itself is wrong."""

    exit_code = 2


class LabelsError(RarescoreError):
    """The labels or settings are at fault. Nothing of the message is public unless stated."""

    exit_code = 3

    @property
    def public(self) -> str:
        """The stated public cause, and whom to tell."""
        return (
            f"{self.message.public or 'The hidden labels cannot be read.'} This is not a fault of "
            "the submission: please tell the organisers, who get the details from "
            "`rarescore evaluate --check-labels`, or from `rarescore score` on this submission."
        )


@contextmanager
def blame(kind: type[RarescoreError]) -> Iterator[None]:
    """Turn an `InputError` into `kind`. A reader's public text is never trusted with labels."""
    try:
        yield
    except InputError as error:
        text, source, remedy = error.message.text, error.message.source, error.message.remedy
        public = None if kind is LabelsError else error.public
        raise kind(text, public=public, source=source, remedy=remedy) from None


@dataclass
class Messages:
    """Gathers what there is to say while files are read and scored, each thing once."""

    keep_going: bool = False
    """Whether errors are gathered too, as for `rarescore check`. Otherwise the first is raised."""
    said: list[Message] = field(default_factory=list)
    """The notes and the warnings."""
    problems: list[RarescoreError] = field(default_factory=list)

    @property
    def notes(self) -> tuple[str, ...]:
        """The text of each note."""
        return texts_of(self.said, "note")

    @property
    def warnings(self) -> tuple[str, ...]:
        """The local text of each warning."""
        return texts_of(self.said, "warning")

    def add(self, *messages: Message) -> None:
        """Record those that have not been said yet."""
        for message in messages:
            if message not in self.said:
                self.said.append(message)

    def note(self, text: str) -> None:
        """Record a choice. A note may name anything, and the container never shows it."""
        self.add(Message("note", text))

    def note_on(self, source: object, text: str) -> None:
        """Record a choice that was made in reading one file or folder."""
        self.add(Message("note", text, source=str(source)))

    def warn(self, text: str) -> None:
        """Record a local warning, which may name anything."""
        self.add(Message("warning", text))

    def warn_publicly(self, text: str) -> None:
        """Record a warning that metrics.json gets too, and that therefore holds no name."""
        self.add(public_warning(text))

    def problem(self, error: RarescoreError) -> None:
        """Raise the error, or record it when every problem is wanted."""
        if not self.keep_going:
            raise error
        self.problems.append(error)
