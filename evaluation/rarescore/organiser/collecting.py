"""`collect`: from job lists as the platform offers them to input folders that can be scored."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rarescore.display import first_few, quoted
from rarescore.files.output import write_file
from rarescore.files.sources import is_junk, is_within, open_files
from rarescore.grand_challenge import JOB_LIST, PLAIN_PATH
from rarescore.grand_challenge.jobs import Job, SocketValue, read_jobs
from rarescore.inputs.ids import repeated
from rarescore.messages import UsageError, blame
from rarescore.organiser.downloads import Download, ImageDownload
from rarescore.organiser.site import Site
from rarescore.progress import track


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
