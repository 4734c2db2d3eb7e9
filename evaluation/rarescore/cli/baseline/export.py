"""`rarescore baseline export`."""

from argparse import ArgumentParser, Namespace
from shlex import quote

from rarescore.cli import options
from rarescore.cli.baseline import stills
from rarescore.display import counted, printable
from rarescore.files.output import require_empty
from rarescore.tasks.detection.settings import DetectionSettings


def add_arguments(parser: ArgumentParser) -> None:
    """Runs, and the socket that their scores go to."""
    stills.add_runs(parser)
    options.add_settings(parser, "sockets", ["output_socket"])


def run(arguments: Namespace) -> None:
    """Write the folder, and say what to do with it."""
    from rarescore.baseline.stills.ensembles import open_entry
    from rarescore.baseline.stills.export import ARCHIVE, export

    out, given = arguments.out, {"output_socket": arguments.output_socket}
    require_empty(out)
    socket = DetectionSettings().override(given, flags=True).output_socket
    entry = open_entry(arguments.runs, arguments.pool)
    export(entry, socket, out)
    weights, megabytes = quote(str(out / ARCHIVE)), (out / ARCHIVE).stat().st_size / 1e6
    lines = (
        f"Exported {counted(len(entry.runs), 'run')}, pooled by {entry.pool}, into {out}. The "
        f"weights take {megabytes:,.0f} MB. Build the image, try it and save it:",
        f"  docker build --platform linux/amd64 --tag algorithm {quote(str(out))}",
        f"  rarescore rehearse --stacks STACKS --image algorithm --model {weights} --out jobs",
        "  docker save algorithm | gzip > algorithm.tar.gz",
        f"Then upload algorithm.tar.gz as the container, and {weights} as its model.",
    )
    print(*map(printable, lines), sep="\n")
