"""`rarescore baseline ensemble`."""

from argparse import ArgumentParser, Namespace

from rarescore.baseline.stills.out_of_fold import join_runs
from rarescore.cli import options
from rarescore.cli.baseline import stills
from rarescore.display import counted, printable
from rarescore.errors import UsageError
from rarescore.files.output import new_folder, require_empty
from rarescore.tasks.detection.settings import DetectionSettings


def add_arguments(parser: ArgumentParser) -> None:
    """Runs, and how to pool them."""
    stills.add_runs(parser)
    options.add_settings(parser, "the printed PPV", ["recall"])


def run(arguments: Namespace) -> None:
    """Write a run that refers to the others, with its own out-of-fold table."""
    from rarescore.baseline.stills.ensembles import DESCRIPTION, open_entry

    out = arguments.out
    require_empty(out)
    recall = DetectionSettings().override({"recall": arguments.recall}, flags=True).recall
    entry = open_entry(arguments.runs, arguments.pool)
    if (ratio := entry.runs[0].ratio) is None:
        raise UsageError(f"{arguments.runs[0]}: this is one model. Give runs to pool it with.")
    folders = [run.folder for run in entry.runs]
    table = join_runs(folders)
    with new_folder(out) as draft:
        (draft / DESCRIPTION).write_text(entry.describe(out, folders), encoding="utf-8")
        table.write(draft, entry.pool)
    print(printable(f"Pooled {counted(len(folders), 'run')} by {entry.pool}, into {out}."))
    print(printable(stills.summary(out, table, entry.pool, ratio, recall)))
