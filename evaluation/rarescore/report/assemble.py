"""A ranking as a folder: one page, each figure in three formats and each table in two."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from rarescore.display import counted, first_few
from rarescore.files.output import new_folder
from rarescore.progress import track
from rarescore.ranking import wording
from rarescore.ranking.result import Ranking
from rarescore.report import pairs
from rarescore.report.base import AnyReporter
from rarescore.report.drawing import COLUMN_WIDTH, FULL_WIDTH, convert, render
from rarescore.report.latex import FOREIGN, to_latex
from rarescore.report.leaderboard import leaderboard, mean_ranks, own_metrics
from rarescore.report.non_inferiority import non_inferiority
from rarescore.report.opening import opening
from rarescore.report.page import PRIVATE, page_bytes
from rarescore.report.parts import Figure, Item, Section, Table
from rarescore.report.stability import blob_plot, rank_table
from rarescore.version import __version__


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
        if ranking.margin and ranking.non_inferiority:
            before.insert(0, non_inferiority(ranking, ranking.margin))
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
        closing.append(Table("names", caption, ["name", "display_name"], list(shown.items())))
    own = [Section("", opening(reporter)), *before, *reporter.sections(), *after]
    own += _own_warnings(ranking)
    return _with_distinct_files([*own, Section("Methods", closing)])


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
    table = Table("warnings", caption, ["submission", "warning"], rows, shown=5)
    return [Section("Each submission's own warnings", [table])] if rows else []


def _with_distinct_files(sections: Sequence[Section]) -> list[Section]:
    """Files are named after metrics and classes, whose names may differ only in punctuation."""
    seen: Counter[tuple[type, str]] = Counter()

    def distinct(item: Item) -> Item:
        if not isinstance(item, Figure | Table):
            return item
        seen[key := (type(item), item.name)] += 1
        return item if seen[key] == 1 else replace(item, name=f"{item.name}_{seen[key]}")

    return [Section(each.title, list(map(distinct, each.items))) for each in sections]


def cautions_of(reporter: AnyReporter) -> list[str]:
    """What could mislead the reader."""
    ranking = reporter.ranking
    return [
        *(f"Rejected {name}: {reason}" for name, reason in ranking.rejected),
        *wording.cautions(ranking),
        *(f"Warning{whom}: {text}" for whom, text in ranking.warnings()),
        *reporter.cautions(),
    ]


def write_report(reporter: AnyReporter, shown: Mapping[str, str], folder: Path) -> None:
    """Write the whole folder or nothing."""
    teams, options = reporter.teams, reporter.options
    top, *sections = sections_of(reporter, shown)
    items = [item for section in (top, *sections) for item in section.items]
    files, charts = {}, {}
    for figure in track([item for item in items if isinstance(item, Figure)], "Drawing"):
        on_page = () if figure.pictures else (FULL_WIDTH, COLUMN_WIDTH)
        drawn = {width: render(figure.draw, width) for width in {*on_page, options.millimetres}}
        charts[figure.name] = [drawn[width] for width in on_page]
        for kind in ("svg", "png", "pdf"):
            files[f"figures/{figure.name}.{kind}"] = convert(drawn[options.millimetres], kind)
    for table in (item for item in items if isinstance(item, Table)):
        files[f"tables/{table.name}.csv"] = table.to_csv().encode()
        files[f"tables/{table.name}.tex"] = to_latex(table).encode()
    title = f"Results of {counted(len(teams), 'submission') if teams[1:] else teams[0]}"
    page = page_bytes(title, top.items, cautions_of(reporter), sections, charts, files)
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
