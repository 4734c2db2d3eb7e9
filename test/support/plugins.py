"""Simulated challenges that bring a plug-in."""

import json
from pathlib import Path
from textwrap import dedent

from support.commands import run
from support.simulate import write


def plugin(source, name="plugin.py"):
    """Write a plug-in, and give its flag."""
    write(Path(name), dedent(source))
    return "--plugin", name


def write_jobs(folder, jobs, input_socket="scan", output_socket="answer"):
    """An input folder, from the name of each job's image and its output."""
    listed = []
    for number, (image, output) in enumerate(jobs.items()):
        path = f"{output_socket}.json"
        write(Path(folder, f"job{number}", "output", path), json.dumps(output))
        listed.append(
            {
                "pk": f"job{number}",
                "inputs": [{"socket": {"slug": input_socket}, "image": {"name": image}}],
                "outputs": [{"socket": {"slug": output_socket, "relative_path": path}}],
            }
        )
    write(Path(folder, "predictions.json"), json.dumps(listed))


def evaluate(*flags, given="input", truth="truth"):
    return run("evaluate", "--input", given, "--ground-truth", truth, "--output", "out", *flags)


def evaluated(*flags, **folders):
    """The metrics.json of an evaluation that must succeed in silence."""
    outcome = evaluate(*flags, **folders)
    assert (outcome.code, outcome.err) == (0, "")
    return json.loads(Path("out/metrics.json").read_text())
