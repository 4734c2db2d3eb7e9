"""`baseline export`: all that the platform needs to run an entry, with no network."""

import gzip
import shutil
import sys
import tarfile
import tempfile
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata, resources
from pathlib import Path
from string import Template

from rarescore_baseline.scorer import Messages, new_folder, require_empty
from rarescore_baseline.stills.ensembles import DESCRIPTION, Entry, open_entry
from rarescore_baseline.stills.pooling import Pool

ARCHIVE = "model.tar.gz"
_STAMP = "export-id.txt"
"""A random id in the archive, since the platform refuses a tarball that it has seen before."""
_ALWAYS = "numpy", "pillow", "pydantic", "safetensors", "SimpleITK", "torch", "torchvision"


@dataclass(frozen=True)
class Exported:
    """What was exported, and its archive of weights."""

    entry: Entry
    archive: Path
    archive_bytes: int


def export(
    runs: Sequence[Path],
    out: Path,
    messages: Messages,
    *,
    pool: Pool | None,
    socket: str,
    torch_build: str | None,
) -> Exported:
    """Write the archive of weights, and a Dockerfile with all that it copies.

    `torch_build` is one of PyTorch's own, such as cu126. Without it the image gets PyPI's.
    """
    require_empty(out)
    entry = open_entry(runs, pool)
    entry.warn_of_final_model(messages)
    with new_folder(out) as draft:
        with tempfile.TemporaryDirectory(dir=draft) as model:
            libraries = _write_model(entry, Path(model))
            _archive(Path(model), draft / ARCHIVE)
        _write_image_files(draft, libraries, socket, torch_build)
    return Exported(entry, out / ARCHIVE, (out / ARCHIVE).stat().st_size)


def _write_model(entry: Entry, folder: Path) -> set[str]:
    """Write what the archive holds, and say which libraries its networks need."""
    libraries = set()
    places = [folder / f"run-{number}" for number in range(len(entry.runs))]
    for run, place in zip(entry.runs, places, strict=True):
        place.mkdir()
        libraries |= run.copy_to(place)
    (folder / DESCRIPTION).write_text(entry.describe(folder, places), encoding="utf-8")
    (folder / _STAMP).write_text(f"{uuid.uuid4()}\n", encoding="utf-8")
    return libraries


def _write_image_files(
    folder: Path, libraries: set[str], socket: str, torch_build: str | None
) -> None:
    # A suffix such as +cpu names the build on this machine, and the image chooses its own.
    pins = [
        f"{name}=={metadata.version(name).partition('+')[0]}\n"
        for name in sorted({*_ALWAYS, *libraries})
    ]
    template = Template(Path(__file__).with_name("Dockerfile.in").read_text(encoding="utf-8"))
    dockerfile = template.safe_substitute(
        python=f"{sys.version_info.major}.{sys.version_info.minor}",
        socket=socket,
        libraries=", ".join(sorted(libraries)),
        torch_build=torch_build or "",
    )
    (folder / "Dockerfile").write_bytes(dockerfile.encode())
    (folder / "requirements.txt").write_bytes("".join(pins).encode())
    (folder / ".dockerignore").write_bytes(b"*.tar.gz\n")
    ignore = shutil.ignore_patterns("__pycache__")
    for package in "rarescore", "rarescore_baseline":
        shutil.copytree(str(resources.files(package)), folder / package, ignore=ignore)


def _archive(folder: Path, path: Path) -> None:
    """The folder's content at the top, readable by any user. Weights hardly compress."""

    def plain(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.mode, member.uname, member.gname = 0o755 if member.isdir() else 0o644, "", ""
        member.uid = member.gid = member.mtime = 0
        return member

    with (
        gzip.GzipFile(path, "wb", compresslevel=0, mtime=0) as stream,
        tarfile.open(fileobj=stream, mode="w") as archive,
    ):
        for each in sorted(folder.iterdir()):
            archive.add(each, each.name, filter=plain)
