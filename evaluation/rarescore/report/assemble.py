"""A ranking as a folder: one page, each figure in three formats and each table in two."""

from pathlib import Path
from typing import Any

from rarescore.display import counted
from rarescore.files.output import new_folder
from rarescore.progress import track
from rarescore.ranking.result import Ranking
from rarescore.report import methods, standings
from rarescore.report.charts import from_svg, render
from rarescore.report.page import page_text
from rarescore.report.parts import Figure, Section, Table
from rarescore.tasks.challenge import AnyChallenge
from rarescore.tasks.detection.report import cases
from rarescore.tasks.detection.report.operating import operating_sections
from rarescore.tasks.detection.report.reliability import calibration
from rarescore.tasks.detection.result import DetectionResult
from rarescore.tasks.events.report.videos import event_sections
from rarescore.tasks.events.result import EventResult

_PRIVATE = "It shows some of the labels, so keep it private while they are hidden."


def sections_of(challenge: AnyChallenge, ranking: Ranking) -> list[Section]:
    """What the page holds. A task with no sections of its own gets the shared ones."""
    teams, truth, first = ranking.names, challenge.truth, ranking.entries[0].result
    results: list[Any] = [entry.result for entry in ranking.entries]
    submissions = [entry.submission for entry in ranking.entries]
    floor, own, paragraphs = (0.0, "zero"), [], []
    if isinstance(first, DetectionResult):
        models = [submission.scores for submission in submissions]
        floor, paragraphs = (first.chance, "chance"), [methods.of_detection(first, ranking)]
        own = [
            *operating_sections(teams, truth.positive, models, first.settings),
            cases.by_group(teams, truth, models, results),
            cases.who_found_what(teams, truth, models, results),
            calibration(teams, truth.positive, models, first.settings.ratio),
        ]
    elif isinstance(first, EventResult):
        floor = first.empty_baseline, "an empty submission"
        paragraphs = [methods.of_events(first, ranking)]
        own = event_sections(teams, truth.events, submissions, results)
    compared = [standings.rank_stability, standings.paired_differences] if ranking.pairs else []
    return [
        standings.leaderboard(ranking, *floor),
        *(section(ranking) for section in compared),
        *own,
        Section("Methods", [*paragraphs, f"Signature: {first.signature}"]),
    ]


def write_report(challenge: AnyChallenge, ranking: Ranking, folder: Path) -> str:
    """Write the whole folder or nothing, and return a sentence that says so."""
    sections = sections_of(challenge, ranking)
    items = [item for section in sections for item in section.items]
    figures = [item for item in items if isinstance(item, Figure)]
    notices = [
        f"This report is for those who hold the ground truth. {_PRIVATE}",
        *(f"Rejected {name}: {reason}" for name, reason in ranking.rejected),
        *(f"Warning{whom}: {text}" for whom, text in ranking.warnings()),
    ]
    title = (
        "Results of "
        f"{counted(len(ranking.entries), 'submission') if ranking.pairs else ranking.names[0]}"
    )
    with new_folder(folder) as draft:
        (draft / "figures").mkdir()
        (draft / "tables").mkdir()
        drawn = {}
        for figure in track(figures, "Drawing"):
            drawn[figure.name] = svg = render(figure.spec, "svg")
            for kind in ("svg", "png", "pdf"):
                (draft / f"figures/{figure.name}.{kind}").write_bytes(from_svg(svg, kind))
        texts = {"index.html": page_text(title, notices, sections, drawn, linked=True)}
        for table in (item for item in items if isinstance(item, Table)):
            texts[f"tables/{table.name}.csv"] = table.to_csv()
            texts[f"tables/{table.name}.tex"] = table.to_latex()
        for name, text in texts.items():
            (draft / name).write_bytes(text.encode(errors="backslashreplace"))
    return f"Wrote the report to {folder / 'index.html'}. {_PRIVATE}"
