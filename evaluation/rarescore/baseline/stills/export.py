"""`baseline export`: all that the platform needs to run an entry, with no network."""

import gzip
import shutil
import sys
import tarfile
import tempfile
from importlib import metadata
from pathlib import Path
from string import Template

from rarescore.baseline.stills.ensembles import DESCRIPTION, Entry
from rarescore.files.output import new_folder

ARCHIVE = "model.tar.gz"
_ALWAYS = "numpy", "pillow", "pydantic", "safetensors", "SimpleITK", "torch", "torchvision"


def export(entry: Entry, socket: str, out: Path) -> None:
    """Write the archive of weights, and a Dockerfile with all that it copies."""
    with new_folder(out) as draft:
        with tempfile.TemporaryDirectory(dir=draft) as name:
            model, libraries = Path(name), set()
            places = [model / f"run-{number}" for number in range(len(entry.runs))]
            for run, place in zip(entry.runs, places, strict=True):
                place.mkdir()
                libraries |= run.copy_to(place)
            (model / DESCRIPTION).write_text(entry.describe(model, places), encoding="utf-8")
            _archive(model, draft / ARCHIVE)
        # A suffix such as +cpu names a build that the usual package index does not have.
        pins = [
            f"{n}=={metadata.version(n).partition('+')[0]}\n"
            for n in sorted({*_ALWAYS, *libraries})
        ]
        template = Template(Path(__file__).with_name("Dockerfile.in").read_text(encoding="utf-8"))
        python = f"{sys.version_info.major}.{sys.version_info.minor}"
        for file, text in {
            "Dockerfile": template.safe_substitute(
                python=python, socket=socket, libraries=", ".join(sorted(libraries))
            ),
            "requirements.txt": "".join(pins),
            ".dockerignore": "*.tar.gz\n",
        }.items():
            (draft / file).write_bytes(text.encode())
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(__file__).parents[2], draft / "rarescore", ignore=ignore)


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
