"""cases.json: the public list of what a submission must cover. It holds no label."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rarescore.errors import LabelsError
from rarescore.files.sources import FileSet


class CaseList(BaseModel):
    """Stacks with their frame counts, or else the ids of images or videos."""

    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)

    format_version: Literal[1]
    task: str
    stacks: dict[str, Annotated[int, Field(ge=1)]] | None = Field(default=None, min_length=1)
    ids: list[str] | None = Field(default=None, min_length=1)
    settings: dict[str, Any] = {}
    """The public settings that reading a submission needs, such as sockets and label names."""


def read_case_list(files: FileSet) -> CaseList | None:
    """The case list under a path, or `None` when the path holds something else."""
    for source in files.sources if files.single else files.named("cases.json"):
        if isinstance(source.json, dict) and "format_version" in source.json:
            try:
                return CaseList.model_validate(source.json)
            except ValidationError as error:
                fault = error.errors()[0]
                raise LabelsError(
                    f"{source.name}: {fault['loc'][0]}: {fault['msg']}. Fetch the file from the "
                    "organisers again; if it is from a newer release, upgrade rarescore."
                ) from None
    return None
