"""The terminal, the JSON and the page give one verdict, which follows from the table of pairs.

All data is simulated. The charts are read as data, and not drawn.
"""

import re
from collections import defaultdict
from html import unescape
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rarescore.challenge.challenge import Challenge
from rarescore.inputs.outputs import CaseScores
from rarescore.messages import Messages
from rarescore.ranking.leaderboard import rank_submissions
from rarescore.report import assemble
from rarescore.report.base import Options, Reporter
from rarescore.report.parts import Figure
from rarescore.tasks.detection.arrays import as_truth
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.task import TASK
from support.teams import AUROC, models

TWO_METRICS = {"AUROC": {"kind": "auroc"}, "F1": {"kind": "f1", "threshold": 1}}
RULES = {
    "auroc": AUROC,
    "ppv": {"estimate": "draws"},
    "loss": {"metrics": {"Brier": {"kind": "brier"}}},
    "rounded": {**AUROC, "decimals": 1},
    "mean rank": {"metrics": TWO_METRICS, "ranking": "mean-rank"},
    "official": {"ppv_rule": "official"},
}
TEAM = r"team\d+"


def compared(aurocs, rules, extra, seed):
    """The ranking of teams with these true AUROCs, the sections of its page, and that page."""
    labels, scores = models({f"team{n}": each for n, each in enumerate(aurocs)}, (200, 60), seed)
    extras = {"twin": scores["team0"], "reader": (scores["team0"] > 2) * 1.0, "flat": labels * 0.0}
    scores |= {"team99": extras[extra]} if extra else {}
    chosen = DetectionSettings(iterations=60, **RULES[rules])
    challenge = Challenge(TASK, chosen, as_truth(labels, None, None, chosen))
    readers = {
        name: lambda _, own=own: CaseScores(dict.fromkeys(chosen.outputs, 1 / (1 + np.exp(-own))))
        for name, own in scores.items()
    }
    ranking = rank_submissions(challenge, readers, Messages())
    reporter = Reporter(challenge, ranking, Options())
    top, *sections = assemble.sections_of(reporter, {name: name for name in scores})
    charts, files = defaultdict(lambda: ["", ""]), defaultdict(bytes)
    return ranking, sections, assemble.page_bytes("", top.items, [], sections, charts, files)


def slow_holm(p_value, family):
    ordered = sorted(family)
    return min(1, max(p * (len(family) - n) for n, p in enumerate(ordered) if p <= p_value))


def check_json(document, higher_is_better):
    """Count everything anew from each pair's own p-value. Gives who beats whom."""
    pairs, winner = document["pairs"], document["winner"]
    names, first = [each["name"] for each in document["submissions"]], winner["name"]
    assert document["submissions"][names.index(first)]["rank"] == 1

    def best_first(pair):
        ahead = (pair["difference"] > 0) == higher_is_better
        return (pair["a"], pair["b"]) if ahead else (pair["b"], pair["a"])

    tested = [pair for pair in pairs if pair["p_value"] is not None]
    own = [pair for pair in tested if first in (pair["a"], pair["b"])]
    wins = sum(pair["p_value"] < 0.05 and best_first(pair)[0] == first for pair in own)
    assert winner["clear"] == (wins == len(names) - 1)
    family = [pair["p_value"] for pair in tested]
    for pair in tested:
        exempt = winner["clear"] and pair in own
        wanted = pair["p_value"] if exempt else slow_holm(pair["p_value"], family)
        assert pair["p_adjusted"] == pytest.approx(wanted, rel=1e-9, abs=0)
        assert pair["distinguishable"] == (wanted < 0.05)
    if len(own) == len(names) - 1:
        assert winner["p_value"] == max(pair["p_adjusted"] for pair in own)
    else:
        assert winner["p_value"] is None and winner["reason"]

    beats = {best_first(pair) for pair in pairs if pair["distinguishable"]}
    for name, row in zip(names, document["submissions"], strict=True):
        above, below = (sum(pair[side] == name for pair in beats) for side in (1, 0))
        assert row["rank_confidence"] == [1 + above, len(names) - below]
        assert (name in winner["contenders"]) == (above == 0)
    return beats


def check_words(text, document):
    """The verdict in words, wherever it is printed."""
    winner = document["winner"]
    named = re.findall(rf"({TEAM}) is the clear winner.*?\(p (. [\d.]+) against", text)
    assert [name for name, _ in named] == [winner["name"]] * winner["clear"]
    if winner["clear"]:
        check_p(named[0][1].removeprefix("= "), winner["p_value"])
    elif any(pair["p_value"] is not None for pair in document["pairs"]):
        (contenders,) = re.findall(rf"((?:{TEAM}(?:, | and )?)+) could be the best", text)
        assert re.findall(TEAM, contenders) == winner["contenders"]
    else:
        assert "no verdict on who won" in text


def check_p(text, p_value):
    if p_value is None:
        assert text == "-"
    elif text.startswith("<"):
        assert p_value < float(text[1:])
    else:
        assert float(text) == pytest.approx(p_value, abs=5.01e-4)


def check_terminal(text, document, beats):
    could_rank = re.findall(rf"(?m)^\d+ +({TEAM}) .*% +(\d+) to (\d+)$", text)
    assert [(name, [int(best), int(worst)]) for name, best, worst in could_rank] == [
        (each["name"], each["rank_confidence"]) for each in document["submissions"]
    ]
    pairs, flowing = {(p["a"], p["b"]): p for p in document["pairs"]}, " ".join(text.split())
    if len(pairs) == 1:
        assert set(re.findall(f"({TEAM}) is better than ({TEAM})", flowing)) == beats
        return
    check_words(flowing, document)
    if all(pair["reason"] for pair in pairs.values()):
        return
    rows = re.findall(rf"(?m)^({TEAM}) +({TEAM}) .*  (\S+|< \S+)  +(yes|no|no verdict)$", text)
    assert {row[:2] for row in rows} >= set(pairwise(name for name, *_ in could_rank))
    for a, b, p_value, word in rows:
        check_p(p_value, pairs[a, b]["p_adjusted"])
        assert pairs[a, b]["distinguishable"] == {"yes": True, "no": False}.get(word)
    assert f" {len(beats)} of {len(pairs)} pairs differ" in flowing


def check_page(page, sections, document, beats):
    check_words(re.search(r'(?s)id="opening">(.*?)</section>', page)[1], document)
    could_rank = re.findall(rf">({TEAM})<td.*>(\d+) to (\d+)<", page)
    assert {name: [int(best), int(worst)] for name, best, worst in could_rank} == {
        each["name"]: each["rank_confidence"] for each in document["submissions"]
    }

    names = [each["name"] for each in document["submissions"]]
    items = (item for section in sections for item in section.items)
    matrix = next(item for item in items if isinstance(item, Figure) and item.name == "pairs")
    cells = matrix.draw(500)["data"]["values"]
    drawn = {(names[cell["y"]], names[cell["x"]]): cell["verdict"] for cell in cells}
    listed = {}
    for group in re.search(r'(?s)id="table-pairs">(.*?)</figure>', page)[1].split("<details")[1:]:
        team = re.search(TEAM, group)[0]
        for verdict, rival, p_value in re.findall(rf"<td>([a-z ]+)<td>({TEAM}).*>(.+)</tr>", group):
            listed[team, rival] = verdict, p_value
    for pair in document["pairs"]:
        sides = (pair["a"], pair["b"]), (pair["b"], pair["a"])
        for side in sides if len(names) > 2 else sides[:1]:
            wanted = "cannot be told apart", "cannot be told from"
            if pair["reason"]:
                wanted = "no verdict", "no verdict against"
            elif side in beats:
                wanted = "row is better", "better than"
            elif side[::-1] in beats:
                wanted = "column is better", "worse than"
            assert (drawn[side], listed[side][0]) == wanted
            check_p(listed[side][1], pair["p_adjusted"])


@settings(max_examples=40)
@given(
    aurocs=st.lists(st.sampled_from([0.6, 0.75, 0.8, 0.85, 0.9, 0.97]), min_size=2, max_size=12),
    rules=st.sampled_from(list(RULES)),
    extra=st.sampled_from([None, None, "twin", "reader", "flat"]),
    seed=st.integers(0, 2**31),
)
@example(aurocs=[0.9] + [0.8] * 9, rules="auroc", extra=None, seed=0)
@example(aurocs=[0.85] * 12, rules="auroc", extra="reader", seed=0)
@example(aurocs=[0.9, 0.7], rules="official", extra="flat", seed=0)
def test_the_terminal_the_json_and_the_page_agree(aurocs, rules, extra, seed):
    ranking, sections, page = compared(aurocs, rules, extra, seed)
    document = ranking.to_dict()
    beats = check_json(document, higher_is_better=rules != "loss")
    check_terminal(ranking.to_text(), document, beats)
    check_page(unescape(page.decode()), sections, document, beats)
