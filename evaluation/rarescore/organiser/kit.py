"""The starter kit: the public folder that a phase's participants start from.

It is made of the settings that are listed as public, and of the cases' public names. The labels
give it no more than their form, such as boxes in 2D, the names of the classes to choose from, and
the sizes of images that the participants have.
"""

import html
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import tomli_w

from rarescore.display import listed, printable
from rarescore.files.output import Document, to_json, write_file
from rarescore.grand_challenge import KIT, SETTINGS
from rarescore.grand_challenge.case_list import CASES, CaseList
from rarescore.messages import UsageError
from rarescore.organiser.base import AnyOrganiser
from rarescore.organiser.starters import (
    EXAMPLE,
    Starter,
    code,
    render,
    where_input_lies,
    where_output_goes,
)
from rarescore.plugin import SUBMISSION_READERS
from rarescore.scoring import methods
from rarescore.scoring.plan import ScoringSettings, plain
from rarescore.settings import ALL_DECIMALS, Settings

_OF_JOBS = {"input_socket", "input_path", "further_inputs", "further_paths", "locations_socket"}
"""The keys that mean nothing where teams upload a file."""
_OF_JOBS |= {"output_socket", "output_path", "output_paths", "unscored_outputs"}
_OF_JOBS |= {"case_score_socket", "case_score_path"}
_OWN_FORM = "The form is the challenge's own. The organisers' `plugin.py` reads it."


def has_own_form(settings: Settings) -> bool:
    """Whether a plug-in reads the submissions, so that no schema of ours holds."""
    return bool(settings.plugin and settings.plugin.has(*SUBMISSION_READERS))


def _public_values(organiser: AnyOrganiser, *more_keys: str) -> Document:
    settings = organiser.public_settings()
    keys = {*organiser.public_keys, *settings.SCORING, *more_keys}
    if settings.submission != "algorithm":
        keys -= _OF_JOBS
    return {key: plain(value) for key, value in settings.to_values().items() if key in keys}


def case_list(organiser: AnyOrganiser) -> CaseList:
    """The cases.json of a packed ground truth and of its kit, before it names any case."""
    values = _public_values(organiser, "stack_size")
    if not has_own_form(organiser.settings):  # `check` and `rehearse` run no metric
        values.pop("plugin_sha256", None)
    return CaseList.of(organiser.settings.task, values, organiser.public_details())


def write_kit(organiser: AnyOrganiser, ids: Sequence[str] | None, folder: Path) -> None:
    """Write the kit of a packed ground truth into `folder`. `ids` are its cases' public names."""
    settings, is_algorithm = organiser.public_settings(), organiser.challenge.phase == "algorithm"
    values, cases = _public_values(organiser), case_list(organiser)
    reader = "read_job" if is_algorithm else "read_upload"
    own_form = _of_a_reader(organiser) if settings.plugin and settings.plugin.has(reader) else None
    if is_algorithm:
        starter = own_form or organiser.starter_algorithm()
        cases, place = starter.listed_in(cases), f"{EXAMPLE}/{CASES}"
    else:
        starter = own_form or organiser.starter_file(ids or [])
        cases, place = cases.model_copy(update={"ids": ids}), CASES
    files: dict[str, str | bytes] = {SETTINGS: tomli_w.dumps(values | _cohort_keys(settings))}
    if cases.ids or cases.stacks:
        files |= {place: to_json(cases.model_dump(exclude_none=True)), **starter.files}
    files["rules.md"] = _rules(organiser, settings, starter, list(files))
    for name, content in files.items():
        write_file(folder / KIT / name, content)


def _of_a_reader(organiser: AnyOrganiser) -> Starter:
    """What is known of a form that only a plug-in reads: a job's sockets, if settings name them."""
    if organiser.challenge.phase == "algorithm":
        with suppress(UsageError):
            sockets = organiser.job_sockets(organiser.public_settings(), None)
            outputs = listed(list(map(where_output_goes, sockets.outputs)))
            given = f"Each job gets its image {where_input_lies(sockets)}."
            return Starter([given], [f"Each job writes {outputs}. {_OWN_FORM}"])
    return Starter(wanted=[_OWN_FORM])


def _cohort_keys(settings: ScoringSettings) -> dict[str, str]:
    """The keys that pick the Score's cases by a column. Those that list cases stay hidden."""
    column, cohort = settings.cohort_column, settings.score_cohort
    return {"cohort_column": column, "score_cohort": cohort} if column and cohort else {}


def _rules(
    organiser: AnyOrganiser, settings: ScoringSettings, starter: Starter, files: list[str]
) -> str:
    scoring = (organiser.challenge.task.module("methods") or methods).rules(settings)
    return render(
        "rules.md",
        given=[*starter.given, *_about_ids(organiser, files)],
        wanted=starter.wanted,
        scoring=map(_as_text, scoring),
        ranking=map(_as_text, _ranking_rules(settings)),
        cohort=settings.score_cohort and _as_text(settings.score_cohort),
        cohort_column=settings.cohort_column and code(settings.cohort_column),
        plugin=" --plugin plugin.py" if settings.plugin_sha256 else "",
        pack_flags=starter.pack_flags,
        has_algorithm="inference.py" in files,
        has_cases=CASES in files,
        sample=next((name for name in files if name.startswith("sample-submission")), None),
    )


def _about_ids(organiser: AnyOrganiser, files: list[str]) -> list[str]:
    named = " Each image is named after its id." if organiser.truth.cases.public_ids else ""
    return [f"`{CASES}` lists the ids.{named}"] if CASES in files else []


def _ranking_rules(settings: ScoringSettings) -> list[str]:
    """As leaderboard.json sets the phase up."""
    if settings.by_mean_rank:
        names = listed([metric.name for metric in settings.plan.metrics])
        order = (
            f"The Score alone does not decide. Teams are ranked on each of {names}, and then by "
            "the mean of their ranks."
        )
    else:
        best = "highest" if settings.plan.score.higher_is_better else "lowest"
        order = f"Teams are ranked by the Score, with the {best} first."
    rounding = f"The figures are first rounded to {settings.public_decimals} decimals."
    return [
        order,
        *([rounding] if settings.public_decimals != ALL_DECIMALS else []),
        "Teams that tie share a rank.",
        "Each participant's latest result is the one that counts.",
    ]


def _as_text(sentence: str) -> str:
    """Markdown that shows a sentence as it is, whatever names it holds."""
    return re.sub(r"[\\`*\[\]]|\b_|_\b", r"\\\g<0>", html.escape(printable(sentence), quote=False))
