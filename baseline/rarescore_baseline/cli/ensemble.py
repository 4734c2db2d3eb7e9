"""`rarescore baseline ensemble`."""

from argparse import ArgumentParser, Namespace

from rarescore_baseline.cli import stills
from rarescore_baseline.scorer import DetectionSettings, add_settings, counted, printable


def add_arguments(parser: ArgumentParser) -> None:
    """Runs, and how to pool them."""
    stills.add_runs(parser)
    add_settings(parser, "the printed PPV", ["recall"])


def run(arguments: Namespace) -> None:
    """Write a run that refers to the others, with its own out-of-fold table."""
    from rarescore_baseline.stills.ensembling import write_ensemble

    out = arguments.out
    recall = DetectionSettings().override({"recall": arguments.recall}, flags=True).recall
    done = write_ensemble(arguments.runs, arguments.pool, recall, out)
    runs = counted(len(done.entry.runs), "run")
    print(printable(f"Pooled {runs} by {done.entry.pool}, into {out}."))
    print(printable(stills.summary_text(done.summary, out)))
