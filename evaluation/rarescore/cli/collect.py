"""`rarescore collect`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rarescore import grand_challenge as platform
from rarescore.display import counted, printable
from rarescore.organiser.collecting import collect
from rarescore.organiser.site import TOKEN, Site


def add_arguments(parser: ArgumentParser) -> None:
    """Job lists, and where their outputs go."""
    parser.add_argument(
        "job_lists",
        type=Path,
        nargs="+",
        metavar="JOB_LIST",
        help="an evaluation's predictions.json, best renamed after its team",
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", required=True, help="gets a folder for each job list"
    )
    parser.add_argument(
        "--site",
        default=platform.SITE,
        metavar="URL",
        help=f"the only host that gets the token in {TOKEN} (default {platform.SITE})",
    )


def run(arguments: Namespace) -> int:
    """Download, with a line for each submission as it is complete."""
    for each in collect(arguments.job_lists, arguments.out, Site(arguments.site)):
        earlier = f", {each.present:,} there already" if each.present else ""
        fetched = f"{counted(len(each.missing), 'output')} downloaded{earlier}"
        print(printable(f"{each.folder}: {counted(each.jobs, 'job')}, {fetched}."), flush=True)
    flags = "--labels GROUND_TRUTH" + (f" --plugin {arguments.plugin}" if arguments.plugin else "")
    print(printable(f"Next: rarescore compare {arguments.out / '*'} {flags}"))
    return 0
