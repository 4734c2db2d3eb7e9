"""`rarescore baseline export`."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from shlex import quote

from rarescore_baseline.cli import stills
from rarescore_baseline.scorer import DetectionSettings, Messages, add_settings, counted, printable


def add_arguments(parser: ArgumentParser) -> None:
    """Runs, and the socket that their scores go to."""
    stills.add_runs(parser)
    parser.add_argument(
        "--torch-build",
        type=_torch_build,
        metavar="BUILD",
        help="of the image's torch, such as cu126 or cpu (default: the build on PyPI)",
    )
    add_settings(parser, "sockets", ["output_socket"])


def _torch_build(text: str) -> str:
    if not re.fullmatch(r"cpu|cu[0-9]{3}", text):
        raise ArgumentTypeError("give cpu, or a CUDA version as in cu126 for 12.6")
    return text


def run(arguments: Namespace) -> None:
    """Write the folder, and say what to do with it."""
    from rarescore_baseline.stills.export import export

    messages, given = Messages(), {"output_socket": arguments.output_socket}
    socket = DetectionSettings().override(given, flags=True).output_socket
    done = export(
        arguments.runs,
        arguments.out,
        messages,
        pool=arguments.pool,
        socket=socket,
        torch_build=arguments.torch_build,
    )
    folder, weights = quote(str(arguments.out)), quote(str(done.archive))
    rehearse = f"  rarescore rehearse --stacks STACKS --model {weights} --out jobs"
    lines = (
        f"Exported {counted(len(done.entry.runs), 'run')}, pooled by {done.entry.pool}, into "
        f"{arguments.out}. The weights take {done.archive_bytes / 1e6:,.0f} MB. Build the image, "
        "try it and save it:",
        f"  docker build --platform linux/amd64 --tag algorithm {folder}",
        f"{rehearse} --image algorithm",
        "  docker save algorithm | gzip > algorithm.tar.gz",
        f"Then upload algorithm.tar.gz as the container, and {weights} as its model.",
        "To try the exported code without an image:",
        f"{rehearse} -- env PYTHONPATH={folder} python -m rarescore_baseline.stills.algorithm "
        + quote(socket),
        "Stacks of the training images show that it runs, but their scores are far too good.",
    )
    print(*map(printable, lines), sep="\n")
    stills.print_warnings(messages)
