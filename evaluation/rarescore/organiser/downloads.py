"""The two kinds of output that `collect` fetches: files and images."""

import json
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import httpx
from pydantic import BaseModel, ValidationError

from rarescore.files.stacks import is_readable
from rarescore.files.text import looks_like_json
from rarescore.messages import UsageError
from rarescore.organiser.site import Site

_SUFFIX_OF_TYPE = {"MHD": ".mha", "TIFF": ".tif"}


@dataclass(frozen=True)
class Download:
    """An output that is a file. `place` is what messages call it."""

    link: str
    target: Path
    place: str

    def is_done(self) -> bool:
        """Whether an earlier run left the whole output."""
        try:
            return self.target.is_file() and self._is_whole(self.target.read_bytes())
        except OSError:
            return False

    def fetch(self, site: Site, client: httpx.Client) -> tuple[Path, bytes]:
        """Where the output belongs, and its whole content."""
        return self.target, site.download(client, self.link, self.place, self._is_whole)

    def _is_whole(self, content: bytes) -> bool:
        """The platform keeps a JSON output only if it parses."""
        meant_as_json = self.target.suffix.lower() == ".json" or looks_like_json(content)
        return _is_json(content) if meant_as_json else bool(content)


class _ImageFile(BaseModel):
    file: str
    image_type: str


class _ImageDescription(BaseModel):
    files: list[_ImageFile]


class ImageDownload(Download):
    """An output that is an image. The link describes its files, and the target lacks the suffix."""

    def is_done(self) -> bool:
        """Whether an earlier run left the whole image."""
        return any(is_readable(self.target.with_suffix(each)) for each in _SUFFIX_OF_TYPE.values())

    def fetch(self, site: Site, client: httpx.Client) -> tuple[Path, bytes]:
        """Where the image belongs, and its whole content."""
        description = site.download(client, self.link, self.place, _is_json)
        try:
            files = _ImageDescription.model_validate_json(description).files
            found = next(file for file in files if file.image_type in _SUFFIX_OF_TYPE)
        except (ValidationError, StopIteration):
            raise UsageError(
                f"{self.place}: the site lists no MHA or TIFF file for its image. Tell its staff."
            ) from None
        suffix = _SUFFIX_OF_TYPE[found.image_type]
        content = site.download(client, found.file, self.place, partial(_is_image, suffix))
        return self.target.with_suffix(suffix), content


def _is_json(content: bytes) -> bool:
    try:
        json.loads(content)
    except (ValueError, RecursionError):
        return False
    return True


def _is_image(suffix: str, content: bytes) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, f"image{suffix}")).write_bytes(content)
        return is_readable(file)
