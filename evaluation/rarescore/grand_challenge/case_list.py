"""cases.json: the public list of what a submission must cover. It holds no label."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field

from rarescore.files.output import Document
from rarescore.files.sources import FileSet
from rarescore.files.stored import Stored

CASES = "cases.json"


class CaseList(Stored):
    """Stacks with their frame counts, or else the ids of images or videos."""

    model_config = ConfigDict(strict=True)

    format_version: Literal[1, 2]
    """Version 2 has `details`."""
    task: str
    stacks: dict[str, Annotated[int, Field(ge=1)]] | None = Field(default=None, min_length=1)
    ids: list[str] | None = Field(default=None, min_length=1)
    settings: dict[str, Any] = Field(default_factory=dict)
    """The public settings that reading a submission needs, such as sockets and label names."""
    details: dict[str, Any] | None = None
    """What else the task needs to check a submission, such as the classes of lesions."""

    @classmethod
    def of(cls, task: str, settings: Document, details: Document) -> Self:
        """A list in the oldest format that can hold it, which names no case yet."""
        return cls(
            format_version=2 if details else 1,
            task=task,
            settings=settings,
            details=details or None,
        )


def read_case_list(files: FileSet) -> CaseList | None:
    """The case list under a path, or `None` when the path holds something else."""
    for source in files.sources if files.single else files.named(CASES):
        if isinstance(source.json, dict) and "format_version" in source.json:
            return CaseList.parse(source.json, source.name, "rarescore pack")
    return None
