"""The files of a packed challenge other than its images: ground truth and leaderboard settings."""

import io
import secrets
import tarfile
import time
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import tomli_w

from rarescore.challenge.task import S
from rarescore.files.output import Document, to_json
from rarescore.files.sources import open_files
from rarescore.files.text import decode
from rarescore.grand_challenge import SETTINGS
from rarescore.organiser.findings import Finding
from rarescore.scoring.plan import SCORE_KEY, ScoringSettings, key_of, plain
from rarescore.scoring.result import Result
from rarescore.settings import ALL_DECIMALS, FORMAT_VERSION, PUBLIC_DECIMALS, Settings

LABELS_FILE = "labels.json"
TARBALL = "ground-truth.tar.gz"
# These described the organiser's own sheet, not the labels that are written.
_OF_THE_SHEET = {"sheet", "id_column", "label_column", "patient_column", "public_id_column"}
_LONGEST_TITLE = 32


@dataclass(frozen=True)
class Bundle:
    """A challenge as it will be written."""

    settings: Settings
    labels: object
    ids: list[str] | None = None
    """The cases' public names, unless they are hidden or lie in `stacks`."""
    stacks: dict[str, int] | None = None
    """The frames of each stack."""
    hidden: Mapping[str, str] = field(default_factory=dict)
    """Further files for the ground truth, by name."""
    findings: Sequence[Finding] = ()
    """What showed in the images while they were written."""


def for_bundle(settings: S, **changes: object) -> S:
    """The settings that go with the written labels."""
    cleared = dict.fromkeys(_OF_THE_SHEET & set(type(settings).model_fields))
    return settings.model_copy(update={**cleared, "labels_file": LABELS_FILE, **changes})


def allowing(settings: Settings, kinds: Iterable[str]) -> Settings:
    """The settings, with these kinds of error let pass too."""
    return settings.model_copy(update={"allow": sorted({*(settings.allow or ()), *kinds}) or None})


def kept_file(ground_truth: Path, name: str) -> dict[str, str]:
    """A file of an earlier ground truth that goes into the next, if it is there."""
    found = open_files(ground_truth).named(name)
    return {name: decode(found[0].read(), found[0].name)} if found else {}


def settings_text(settings: Settings) -> str:
    """The challenge.toml of labels that rarescore has written. It spells out every default."""
    spelt_out = {
        "format_version": FORMAT_VERSION,
        "decimals": settings.public_decimals,
        "tag_key": settings.tag_key or secrets.token_hex(16),
    }
    settings = settings.model_copy(update=spelt_out)
    return tomli_w.dumps({key: plain(value) for key, value in settings.to_values().items()})


def write_ground_truth(
    settings: Settings, labels: object, others: Mapping[str, str], folder: Path
) -> None:
    """The ground truth, as a folder and as a tarball."""
    hidden = {SETTINGS: settings_text(settings), LABELS_FILE: to_json(labels), **others}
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


class ExtraColumn(NamedTuple):
    """A column beside the score. Its path leads through metrics.json."""

    title: str
    path: str
    order: str = "desc"
    exclude_from_ranking: bool = True


class Leaderboard(NamedTuple):
    """The title of the Score, and the other columns."""

    title: str
    columns: Sequence[ExtraColumn] = ()
    order: str = "desc"
    path: str = "Score"
    by_mean_rank: bool = False

    def to_dict(self, decimals: int) -> Document:
        """The phase's fields, under the platform's names. They are those of a blind phase."""
        return {
            "score_title": self.title[:_LONGEST_TITLE],
            "score_jsonpath": self.path,
            "score_default_sort": self.order,
            "score_decimal_places": PUBLIC_DECIMALS if decimals == ALL_DECIMALS else decimals,
            "scoring_method_choice": "avg" if self.by_mean_rank else "abs",
            "extra_results_columns": [column._asdict() for column in self.columns],
            # One result for each participant, since spare ones would shift the mean ranks.
            "result_display_choice": "rec",
            "display_all_metrics": False,
            "auto_publish_new_results": False,
        }


def metric_columns(
    settings: ScoringSettings,
    cohorts: Mapping[str, Result],
    own_columns: Sequence[ExtraColumn] = (),
    short_name: str | None = None,
    measured: Container[str] | None = None,
) -> Leaderboard:
    """Columns for the metrics, for the task's own figures, and for the cohorts that have a value.

    Under mean-rank, each metric ranks once. `short_name` stands for the first metric in titles.
    If some metrics have no value on these labels, `measured` names the others: the platform drops
    every result that lacks a ranked column.
    """
    score, by_rank = settings.plan.score, settings.by_mean_rank
    prefix = "" if settings.score_cohort is None else f"cohorts.{key_of(settings.score_cohort)}."
    rising = {metric.name: metric.higher_is_better for metric in settings.plan.metrics}
    first, *others = (name for name in rising if measured is None or name in measured)
    rising[SCORE_KEY] = score.higher_is_better
    order = {name: "desc" if is_rising else "asc" for name, is_rising in rising.items()}

    title, path, columns = first, SCORE_KEY, []
    if score.is_sum and by_rank:
        # The platform always ranks on its score column, so under mean-rank that holds a metric.
        path = prefix + first
        columns.append(ExtraColumn(SCORE_KEY, SCORE_KEY, order[SCORE_KEY]))
    elif score.is_sum:
        title, others = SCORE_KEY, [first, *others]
    for side in ("Lower", "Upper") if title == first else ():
        bound = f"{short_name or first}, {side.lower()} 95% bound"
        columns.append(ExtraColumn(bound, f"{prefix}{first} 95% CI {side} Bound", order[first]))
    columns += [ExtraColumn(name, prefix + name, order[name], not by_rank) for name in others]
    columns += own_columns
    columns += [
        ExtraColumn(f"{first}, {name}", f"cohorts.{key_of(name)}.{first}", order[first])
        for name, figures in cohorts.items()
        if first in figures.estimates and name != settings.score_cohort
    ]
    return Leaderboard(title, columns, order[title], path, by_rank)
