"""A ranking as a folder: one page, each figure in three formats and each table in two."""

from pathlib import Path

from rarescore.display import counted
from rarescore.files.output import new_folder
from rarescore.progress import track
from rarescore.report import standings
from rarescore.report.base import AnyReporter
from rarescore.report.charts import from_svg, render
from rarescore.report.page import page_text
from rarescore.report.parts import Figure, Section, Table

_PRIVATE = "It shows some of the labels, so keep it private while they are hidden."


def sections_of(reporter: AnyReporter) -> list[Section]:
    """What the page holds."""
    ranking = reporter.ranking
    compared = [standings.rank_stability, standings.paired_differences] if ranking.pairs else []
    return [
        *(section(ranking) for section in (standings.leaderboard, *compared)),
        *reporter.sections(),
        Section("Methods", [reporter.methods(), f"Signature: {reporter.results[0].signature}"]),
    ]


def write_report(reporter: AnyReporter, folder: Path) -> str:
    """Write the whole folder or nothing, and return a sentence that says so."""
    ranking, sections = reporter.ranking, sections_of(reporter)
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
