"""JSON files that users keep from one release to the next. Each carries its format's version."""

from pathlib import Path
from typing import Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rarescore.files.output import to_json
from rarescore.files.sources import open_files
from rarescore.messages import LabelsError, blame


class Checked(BaseModel):
    """A stored document, or a part of one: frozen, with finite numbers and no unknown key."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Stored(Checked):
    """A whole document. When a format changes, migrate the older one in `read`."""

    format_version: int = Field(ge=1)
    """Version 1, unless a subclass lists those that it reads, such as `Literal[1, 2]`."""

    @classmethod
    def read(cls, path: Path, maker: str) -> Self:
        """Open a file that the command `maker` wrote."""
        with blame(LabelsError):
            files = open_files(path)
            document = files.sources[0].json if files.single else None
        return cls.parse(document, str(path), maker)

    @classmethod
    def parse(cls, document: object, path: str, maker: str) -> Self:
        """Check the content of such a file."""
        version = document.get("format_version") if isinstance(document, dict) else None
        newest = max(get_args(cls.model_fields["format_version"].annotation), default=1)
        if isinstance(version, int) and version > newest:
            raise LabelsError(
                f"{path}: format_version {version} is from a newer release. Upgrade rarescore."
            )
        try:
            return cls.model_validate(document)
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"])) or "the top level"
            raise LabelsError(
                f"{path}: this is not what `{maker}` writes (at {place}: {fault['msg']}). Give "
                "that file, or make it again."
            ) from None

    def to_json(self) -> str:
        """The file's text."""
        return to_json(self.model_dump(mode="json"))
