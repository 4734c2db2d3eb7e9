"""An algorithm's model, as a folder that a job may read and write without harm to the original."""

import contextlib
import shutil
import tarfile
import tempfile
import zlib
from pathlib import Path

from rarescore.display import quoted
from rarescore.files.sources import is_within
from rarescore.messages import UsageError
from rarescore.organiser.algorithms import fingerprint


def version(model: Path) -> str:
    """Text that changes when the tarball does, or a file in the folder."""
    return fingerprint(sorted(filter(Path.is_file, [model, *model.rglob("*")])))


class WorkingCopy(contextlib.ExitStack):
    """A copy of a folder or tarball. It may be large, so it is made again only once changed."""

    def __init__(self, model: Path) -> None:
        super().__init__()
        self._model = model
        self._made: tuple[Path, str] | None = None

    def folder(self) -> Path:
        """The copy, as it was uploaded."""
        if self._made is None or version(self._made[0]) != self._made[1]:
            self.close()
            private = self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            (copy := Path(private, "model")).mkdir()
            if self._model.is_dir():
                shutil.copytree(self._model, copy, dirs_exist_ok=True)
            else:
                _unpack(self._model, copy)
            for path in (copy, *copy.rglob("*")):
                if not path.is_symlink():
                    path.chmod(0o777)
            self._made = copy, version(copy)
        return self._made[0]


def _unpack(tarball: Path, folder: Path) -> None:
    """Unpack the tarball, and refuse a device, or a path or link that leads out of the folder.

    Python has the filter for that from 3.11.4 on. Without it, every link is refused.
    """
    remedy = "Pack the weights with `tar -czhf model.tar.gz -C FOLDER .`"

    def refusal(member: tarfile.TarInfo) -> UsageError:
        fault = "is a device, or a link or path that may lead out of the tarball"
        return UsageError(f"{tarball}: {quoted(member.name)} {fault}. {remedy}")

    try:
        with tarfile.open(tarball, "r:gz") as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            for member in archive if archive.extraction_filter is None else ():
                is_plain = member.isfile() or member.isdir()
                if not (is_plain and is_within(folder / member.name, folder)):
                    raise refusal(member)
            archive.extractall(folder)
    except (tarfile.TarError, EOFError, zlib.error, KeyError) as error:  # KeyError: a broken link
        if refused := getattr(error, "tarinfo", None):
            raise refusal(refused) from None
        raise UsageError(f"{tarball}: this is no whole .tar.gz file. {remedy}") from None
