"""Lesion matching and metrics as plain loops, written from the rules and not from the package."""

from fractions import Fraction
from itertools import permutations, product


def distance_hit(radius=None):
    """Closeness of a point to a lesion (place, diameter), or `None` if it does not hit."""

    def closeness(lesion, mark):
        squared = sum((a - b) ** 2 for a, b in zip(lesion["place"], mark["place"], strict=True))
        hit = squared < (lesion["diameter"] / 2) ** 2 if radius is None else squared <= radius**2
        return -squared if hit else None

    return closeness


def iou_hit(at_least):
    """The same for boxes with whole corners, by counting the unit squares that they cover."""

    def closeness(lesion, mark):
        one, other = (
            set(product(range(x1, x2), range(y1, y2)))
            for x1, y1, x2, y2 in (lesion["place"], mark["place"])
        )
        iou = Fraction(len(one & other), len(one | other))
        return iou if iou >= Fraction(str(at_least)) else None

    return closeness


def best_assignments(lesions, marks, closeness):
    """Every one-to-one assignment with the greatest sum of 1 + IoU, as a mark for each lesion."""
    best, found = -1, set()
    for taken in permutations([*range(len(marks)), *[None] * len(lesions)], len(lesions)):
        pairs = [(each, marks[n]) for each, n in zip(lesions, taken, strict=True) if n is not None]
        ious = [closeness(lesion, mark) for lesion, mark in pairs]
        if None not in ious and (total := len(ious) + sum(ious)) >= best:
            best, found = total, (found if total == best else set()) | {taken}
    return found


def match_case(findings, marks, closeness, matching, duplicates, most_marks=None):
    """Each right outcome of one case: its true positives' scores, and its false positives'."""
    if most_marks is not None and len(marks) > most_marks:
        cut = sorted((mark["score"] for mark in marks), reverse=True)[most_marks]
        marks = [mark for mark in marks if mark["score"] > cut]
    lesions = [each for each in findings if not each.get("excluded")]
    if matching == "overlap":
        assignments = best_assignments(lesions, marks, closeness)
    elif matching == "score":
        taken = [None] * len(lesions)
        for n in sorted(range(len(marks)), key=lambda n: -marks[n]["score"]):
            fits = {at: closeness(each, marks[n]) for at, each in enumerate(lesions)}
            if free := [at for at, fit in fits.items() if fit is not None and taken[at] is None]:
                taken[max(free, key=fits.get)] = n
        assignments = [taken]
    else:
        taken = []
        for lesion in lesions:
            hits = [n for n, mark in enumerate(marks) if closeness(lesion, mark) is not None]
            if matching == "any":
                ranks = {n: marks[n]["score"] for n in hits}
            else:
                ranks = {n: closeness(lesion, marks[n]) for n in hits if n not in taken}
            taken.append(max(ranks, key=ranks.get, default=None))
        assignments = [taken]
    forgiving = findings if duplicates == "drop" else [f for f in findings if f.get("excluded")]
    return [
        (
            sorted(marks[n]["score"] for n in taken if n is not None),
            sorted(
                mark["score"]
                for n, mark in enumerate(marks)
                if n not in taken and all(closeness(each, mark) is None for each in forgiving)
            ),
        )
        for taken in assignments
    ]


def operating_points(cases):
    """True and false positives from no marks on. A case is (lesions, true scores, false scores)."""
    entries = [(score, True) for _, true, _ in cases for score in true]
    entries += [(score, False) for _, _, false in cases for score in false]
    entries.sort(reverse=True)
    points, found, wrong = [(0, 0)], 0, 0
    for number, (score, is_true) in enumerate(entries):
        found, wrong = found + is_true, wrong + (not is_true)
        if number + 1 == len(entries) or entries[number + 1][0] != score:
            points.append((found, wrong))
    return points


def froc(cases, false_positives, rule):
    points, lesions = operating_points(cases), sum(case[0] for case in cases)
    total = 0
    for rate in false_positives:
        allowed, last = Fraction(str(rate)) * len(cases), 0
        whole = int(allowed)
        while last + 1 < len(points) and points[last + 1][1] <= whole:
            last += 1
        found, wrong = points[last]
        if rule == "interpolated" and last + 1 < len(points):
            next_found, next_wrong = points[last + 1]
            found += (next_found - found) * (allowed - wrong) / (next_wrong - wrong)
        total += Fraction(found) / lesions
    return float(total / len(false_positives))


def lesion_ap(cases):
    lesions, total, before = sum(case[0] for case in cases), 0, 0
    for found, wrong in operating_points(cases)[1:]:
        total, before = total + found / (found + wrong) * (found - before) / lesions, found
    return total


def lesion_f1(cases, threshold=None):
    found = wrong = missed = 0
    for lesions, true, false in cases:
        own = sum(threshold is None or score >= threshold for score in true)
        wrong += sum(threshold is None or score >= threshold for score in false)
        found, missed = found + own, missed + lesions - own
    return 2 * found / (2 * found + wrong + missed)
