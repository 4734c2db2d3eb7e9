import re
import shlex

import pytest

from support.commands import ROOT, run


@pytest.mark.usefixtures("svg_only")
def test_the_guides_examples(here, browse):
    guide = (ROOT / "docs/guides/report.md").read_text(encoding="utf-8")
    for command in re.findall(r"```sh\nrarescore (.*)\n```", guide):
        words = shlex.split(command)
        assert run(*(ROOT / w if w.startswith(("test/", "ground")) else w for w in words)).code == 0
    opening = browse(here / "paper/index.html").inner_text("#opening")
    assert opening.split() == re.search(r"```text\n(.*?)```", guide, re.DOTALL)[1].split()
    assert browse(here / "all.html").locator("#videos button").count() == 3
