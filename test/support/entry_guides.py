"""Running the worked example with which a guide opens."""

import os
import re
import subprocess
import sys
from pathlib import Path

from support.commands import ROOT


def assert_example(guide):
    """Run the first Python and shell blocks in the current folder, and find the shown output.

    Three dots in that output stand for anything.
    """
    text = (ROOT / guide).read_text()
    script, commands, shown = (
        re.search(rf"```{kind}\n(.*?)```", text, re.DOTALL)[1] for kind in ("python", "sh", "text")
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", commands], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    pattern = ".*".join(map(re.escape, shown.split("...")))
    assert re.fullmatch(pattern, done.stdout, re.DOTALL), done.stdout
