"""`collect`: from job lists as the platform offers them to input folders that can be scored."""

import json
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import httpx
from pydantic import BaseModel, ValidationError

from rarescore.display import first_few, quoted, track
from rarescore.files.output import write_file
from rarescore.files.sources import is_junk, is_within, open_files
from rarescore.files.stacks import is_readable
from rarescore.files.text import looks_like_json
from rarescore.grand_challenge import JOB_LIST
from rarescore.grand_challenge.jobs import Job, SocketValue, read_jobs
from rarescore.inputs.ids import repeated
from rarescore.messages import UsageError, blame
from rarescore.organiser.site import Site
from rarescore.settings import PLAIN_PATH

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


@dataclass(frozen=True)
class Collection:
    """One submission: its job list, and what its folder still lacks."""

    folder: Path
    job_list: bytes
    jobs: int
    missing: Sequence[Download]
    present: int


def collect(job_lists: Sequence[Path], out: Path, site: Site) -> Iterator[Collection]:
    """Fill a folder for each list, and yield it once it is whole. All lists are checked first."""
    if twice := repeated([path.stem.casefold() for path in job_lists]):
        raise UsageError(
            f"More than one job list is called {first_few(twice)}, and each needs a folder of its "
            "own. Name each file after its team."
        )
    with blame(UsageError):
        collections = [_plan(path, out, site) for path in job_lists]
    with site.connect() as client:
        for each in collections:
            for download in track(each.missing, each.folder.name):
                target, content = download.fetch(site, client)
                # The list comes before any output: it tells whose an unfinished folder is.
                _keep_list(each)
                write_file(target, content, force=True)
            _keep_list(each)
            yield each


def _keep_list(collection: Collection) -> None:
    if not (collection.folder / JOB_LIST).exists():
        write_file(collection.folder / JOB_LIST, collection.job_list)


def _plan(path: Path, out: Path, site: Site) -> Collection:
    files, folder = open_files(path), out / path.stem
    if not files.single or is_junk(path.stem):
        raise UsageError(f"{path}: give a predictions.json itself, named after its team.")
    (source,) = files.sources
    jobs = read_jobs(source)
    if not jobs:
        raise UsageError(f"{path}: the list of jobs is empty. Download it again.")
    _require_own_folder(folder, source.read(), path)
    downloads = [
        _download_of(job, output, folder, site, f"{path}, job {quoted(job.pk)}")
        for job in jobs
        for output in job.outputs
        if output.file or output.image
    ]
    if repeated([str(download.target) for download in downloads]):
        raise UsageError(f"{path}: an output is listed twice. Download the job list again.")
    missing = [download for download in downloads if not download.is_done()]
    return Collection(folder, source.read(), len(jobs), missing, len(downloads) - len(missing))


def _download_of(job: Job, output: SocketValue, folder: Path, site: Site, place: str) -> Download:
    """Where an output comes from and where it goes, once both are known to be safe."""
    socket, image = output.described, output.image
    inner = f"{job.pk or ''}/output/{socket.relative_path if socket else ''}"
    inner += f"/{image.pk}" if image and image.pk else ""
    if not (re.fullmatch(PLAIN_PATH, inner) and is_within(folder / inner, folder.parent)):
        raise UsageError(
            f"{place}: the output's path {quoted(inner)} does not stay within {folder}. "
            "Download the job list again, and give a folder that holds no links."
        )
    if image and image.pk:
        link = str(site.url.join(f"/api/v1/cases/images/{image.pk}/"))
        return ImageDownload(link, folder / inner, place)
    site.require_own(str(output.file), place)
    return Download(output.file, folder / inner, place)


def _require_own_folder(folder: Path, job_list: bytes, path: Path) -> None:
    kept = folder / JOB_LIST
    try:
        if not os.path.lexists(folder) or (
            is_within(kept, folder.parent)
            and (kept.read_bytes() == job_list if kept.exists() else not any(folder.iterdir()))
        ):
            return
    except OSError:
        pass
    raise UsageError(
        f"{folder}: this holds something other than the jobs of {path}. Rename that file, or "
        "choose another --out."
    )
