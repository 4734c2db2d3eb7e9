"""A ranking as a folder: one page, each figure in three formats and each table in two.

The page holds all that it shows and offers, so it needs no other file.
"""

import base64
import gzip
import hashlib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.resources import files as package_files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from rarescore.display import counted, figure, first_few, printable, span, track
from rarescore.files.output import new_folder
from rarescore.ranking.result import Ranking
from rarescore.report import pairs
from rarescore.report.base import AnyReporter
from rarescore.report.drawing import COLUMN_WIDTH, FULL_WIDTH, NO_ROOM, can_draw, convert, render
from rarescore.report.gallery import jpeg_url
from rarescore.report.latex import FOREIGN, to_latex
from rarescore.report.leaderboard import blob_plot, leaderboard, mean_ranks, own_metrics, rank_table
from rarescore.report.parts import (
    Figure,
    Item,
    ReportTable,
    Section,
    Viewer,
    cell_text,
    without_figures,
)
from rarescore.version import __version__

PRIVATE = "It shows some of the labels, so keep it private while they are hidden."


def write_report(reporter: AnyReporter, shown: Mapping[str, str], folder: Path) -> None:
    """Write the whole folder or nothing."""
    teams, options = reporter.teams, reporter.options
    (top, *sections), cautions = sections_of(reporter, shown), cautions_of(reporter)
    if not can_draw():
        sections = without_figures(sections)
        cautions.insert(0, f"The report has no figures. {NO_ROOM}")
        options.messages.note(cautions[0])
    items = [item for section in (top, *sections) for item in section.items]
    files, charts = {}, {}
    for each in track([item for item in items if isinstance(item, Figure)], "Drawing"):
        on_page = () if each.pictures else (FULL_WIDTH, COLUMN_WIDTH)
        drawn = {width: render(each.draw, width) for width in {*on_page, options.millimetres}}
        charts[each.name] = [drawn[width] for width in on_page]
        for kind in ("svg", "png", "pdf"):
            files[f"figures/{each.name}.{kind}"] = convert(drawn[options.millimetres], kind)
    for table in (item for item in items if isinstance(item, ReportTable)):
        files[f"tables/{table.name}.csv"] = table.to_csv().encode()
        files[f"tables/{table.name}.tex"] = to_latex(table).encode()
    title = f"Results of {counted(len(teams), 'submission') if teams[1:] else teams[0]}"
    page = page_bytes(title, top.items, cautions, sections, charts, files)
    with new_folder(folder) as draft:
        for name, content in {**files, "index.html": page}.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_bytes(content)
    if foreign := list(filter(FOREIGN.search, teams)):
        options.messages.note(
            f"The LaTeX tables spell {first_few(foreign)} in plain Latin letters, and the figures "
            "need a font on this machine for such names. Choose other spellings with --names FILE."
        )
    options.messages.note(f"Wrote the report to {folder / 'index.html'}. {PRIVATE}")


def sections_of(reporter: AnyReporter, shown: Mapping[str, str]) -> list[Section]:
    """What the page holds, the opening first. `shown` has each submission's display name."""
    ranking, teams = reporter.ranking, reporter.teams
    before, after = [Section("Metrics", [own_metrics(reporter), *reporter.about_the_score()])], []
    if ranking.pairs:
        board = (
            mean_ranks(reporter) if ranking.by_mean_rank else leaderboard(reporter, ranking.overall)
        )
        before = [
            Section("Leaderboard", [*board, *reporter.about_the_score()]),
            Section("Rank stability", [blob_plot(teams, ranking.overall), rank_table(ranking)]),
            Section("Paired differences", pairs.paired_differences(ranking)),
        ]
        if ranking.margin_verdicts and ranking.non_inferiority:
            before.insert(0, pairs.non_inferiority(ranking.margin_verdicts))
        for each in (each for each in ranking.stability if each is not ranking.overall):
            items = [*leaderboard(reporter, each), blob_plot(teams, each)]
            if each.metric in ranking.pairs[0].others:
                items.append(pairs.pair_table(ranking, each.metric))
            after.append(Section(f"Results by {each.metric}", items))
    methods = [f"Scoring used rarescore {__version__}.", reporter.methods(), ranking.methods]
    signature = f"Signature: {reporter.results[0].signature}"
    closing: list[Item] = [" ".join(filter(None, methods)), signature]
    if list(shown) != list(shown.values()):
        caption = "Each submission's name in the JSON result, and in this report."
        closing.append(ReportTable("names", caption, ["name", "display_name"], list(shown.items())))
    own = [Section("", opening(reporter)), *before, *reporter.sections(), *after]
    own += _own_warnings(ranking)
    return _with_distinct_files([*own, Section("Methods", closing)])


def opening(reporter: AnyReporter) -> list[Item]:
    """The answer, before any data. Where a margin was given, the question was non-inferiority."""
    ranking, (metric, *_) = reporter.ranking, reporter.results[0].estimates
    best, is_tied = reporter.estimates(metric)[0], len(ranking.verdicts.leaders) > 1
    score = f"a Score of {figure(best.value)}"
    if best.interval and not is_tied:  # tied leaders each have their own
        score += f" (95% interval {span(best.interval)})"
    if best.chance is not None:
        score += f", where {reporter.chance_name} scores {figure(best.chance)}"
    meaning = f"The Score is {best.title}: {reporter.estimator}."
    meaning += "" if best.higher_is_better else " Lower is better."
    if not ranking.pairs:
        return [f"{ranking.names[0]} has {score}. {meaning}", *reporter.opening()]
    if ranking.mean_ranks:
        score = f"a mean rank of {ranking.mean_ranks[0]:.2f} over the metrics"
        meaning = f"The tests compare the Score alone. {meaning}"
    submissions = counted(len(ranking.names), "submission")
    first = f"{ranking.names[0]} ranks first of {submissions}, with {score}."
    if is_tied:
        first = f"The leaders of {submissions} have {score}."
    of_margin = ranking.margin_verdicts.sentences() if ranking.margin_verdicts else []
    who_won, reason = ranking.who_won, ranking.winner and ranking.winner.reason
    if reason and any(reason in sentence for sentence in of_margin):
        who_won = who_won.removesuffix(f" {reason}")
    on_two = [ranking.sentence] if ranking.sentence and not ranking.verdicts.reasons else []
    return [*of_margin, who_won, *on_two, f"{first} {meaning}"]


def _own_warnings(ranking: Ranking) -> list[Section]:
    """The warnings that the cautions only sum up, since their figures differ by submission."""
    said = {text for _, text in ranking.warnings()}
    rows = [
        [entry.name, text]
        for entry in ranking.entries
        for text in entry.result.warnings
        if text not in said
    ]
    caption = "The warnings that are summed up at the top of the page."
    table = ReportTable("warnings", caption, ["submission", "warning"], rows, shown=5)
    return [Section("Each submission's own warnings", [table])] if rows else []


def _with_distinct_files(sections: Sequence[Section]) -> list[Section]:
    """Files are named after metrics and classes, whose names may differ only in punctuation."""
    seen: Counter[tuple[type, str]] = Counter()

    def distinct(item: Item) -> Item:
        if not isinstance(item, Figure | ReportTable):
            return item
        seen[key := (type(item), item.name)] += 1
        return item if seen[key] == 1 else replace(item, name=f"{item.name}_{seen[key]}")

    return [Section(each.title, list(map(distinct, each.items))) for each in sections]


def cautions_of(reporter: AnyReporter) -> list[str]:
    """What could mislead the reader."""
    ranking = reporter.ranking
    return [
        *(f"Rejected {name}: {reason}" for name, reason in ranking.rejected),
        *ranking.verdicts.cautions(),
        *(f"Warning{whom}: {text}" for whom, text in ranking.warnings()),
        *reporter.cautions(),
    ]


def page_bytes(
    title: str,
    opening: Sequence[Item],
    cautions: Sequence[str],
    sections: Sequence[Section],
    charts: Mapping[str, Sequence[str]],
    files: Mapping[str, bytes],
) -> bytes:
    """`charts` has each figure for a wide and a narrow screen, and `files` the downloads."""
    environment = Environment(
        loader=PackageLoader("rarescore.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "cell": cell_text,
        "printable": printable,
        "kind": lambda item: type(item).__name__,
        "with_own_ids": _with_own_ids,
        "jpeg_url": jpeg_url,
        "packed": lambda path: _base64(gzip.compress(files[path], compresslevel=6, mtime=0)),
    }
    viewers = [item for each in sections for item in each.items if isinstance(item, Viewer)]
    script = (package_files(__package__) / "page.js").read_text("utf-8")
    scripts = [script, *(viewer.script for viewer in viewers)]
    text = environment.get_template("page.html").render(
        title=title,
        opening=opening,
        cautions=[*cautions, f"This page is for those who hold the ground truth. {PRIVATE}"],
        sections=sections,
        charts=charts,
        counted=counted,
        script=script,
        digests=[_base64(hashlib.sha256(each.encode()).digest()) for each in scripts],
    )
    return text.encode(errors="backslashreplace")


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _with_own_ids(svg: str, name: str) -> Markup:
    """Every chart numbers its clip paths and gradients from 1, and one page holds them all."""
    own = re.sub(r"<[^>]+>", lambda tag: re.sub(r'( id="|url\(#)', rf"\g<1>{name}-", tag[0]), svg)
    return Markup(own)
