"""The files of a packed challenge, other than its images."""

import io
import secrets
import tarfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import tomli_w

from rarescore.challenge.task import S
from rarescore.files.output import to_json
from rarescore.files.sources import open_files
from rarescore.files.text import decode
from rarescore.grand_challenge import SETTINGS
from rarescore.grand_challenge.ground_truth import CaseList
from rarescore.organiser.findings import Finding
from rarescore.scoring.plan import plain
from rarescore.settings import FORMAT_VERSION, Settings

LABELS_FILE = "labels.json"
TARBALL = "ground-truth.tar.gz"
# These described the organiser's own sheet, not the labels that are written.
_OF_THE_SHEET = {"sheet", "id_column", "label_column", "patient_column", "public_id_column"}


@dataclass(frozen=True)
class Bundle:
    """A challenge as it will be written."""

    settings: Settings
    labels: object
    cases: CaseList
    hidden: Mapping[str, str] = field(default_factory=dict)
    """Further files for the ground truth, by name."""
    findings: Sequence[Finding] = ()
    """What showed in the images while they were written."""


def for_bundle(settings: S, **changes: object) -> S:
    """The settings that go with the written labels."""
    cleared = dict.fromkeys(_OF_THE_SHEET & set(type(settings).model_fields))
    return settings.model_copy(update={**cleared, "labels_file": LABELS_FILE, **changes})


def kept_file(ground_truth: Path, name: str) -> dict[str, str]:
    """A file of an earlier ground truth that goes into the next, if it is there."""
    found = open_files(ground_truth).named(name)
    return {name: decode(found[0].read(), found[0].name)} if found else {}


def write_ground_truth(
    settings: Settings, labels: object, others: Mapping[str, str], folder: Path
) -> None:
    """The ground truth, as a folder and as a tarball."""
    spelt_out = {
        "format_version": FORMAT_VERSION,
        "decimals": settings.public_decimals,
        "tag_key": settings.tag_key or secrets.token_hex(16),
    }
    settings = settings.model_copy(update=spelt_out)
    values = {key: plain(value) for key, value in settings.to_values().items()}
    hidden = {SETTINGS: tomli_w.dumps(values), LABELS_FILE: to_json(labels), **others}
    # The platform refuses a tarball that it has seen before, in any phase. This makes each one new.
    stamp = {".packed": secrets.token_hex(8)}
    (folder / "ground-truth").mkdir()
    with tarfile.open(folder / TARBALL, "w:gz") as archive:
        for name, text in (hidden | stamp).items():
            data, member = text.encode(errors="backslashreplace"), tarfile.TarInfo(name)
            member.size, member.mtime = len(data), int(time.time())
            archive.addfile(member, io.BytesIO(data))
            if name in hidden:
                (folder / "ground-truth" / name).write_bytes(data)
