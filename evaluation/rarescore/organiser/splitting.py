"""`split`: one label sheet into phases that share no patient and are alike in class and centre.

A unit is what must stay whole: a patient, a video, or a case where the patients are unknown.

All arithmetic is on Python's integers. A sum of floats can differ in its last bit from one
processor to another, and a tie that falls the other way moves patients to another phase.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rarescore.arrays import Ints
from rarescore.challenge.challenge import read_challenge
from rarescore.display import counted, first_few, quoted
from rarescore.files.output import new_folder, require_empty, write_file
from rarescore.files.sources import open_files
from rarescore.grand_challenge import SETTINGS
from rarescore.inputs.cases import names_nobody
from rarescore.inputs.patients import require_patients_settled
from rarescore.messages import InputError, LabelsError, Messages, blame
from rarescore.organiser.base import AnyOrganiser, Strata, organiser_of
from rarescore.organiser.bundle import settings_text
from rarescore.organiser.findings import Resolution
from rarescore.settings import Settings

# These describe the ground truth that was split, not the sheets that are written.
_OF_THE_SOURCE = {"sheet", "submission", "public_id_column", "excluded_column", "stack_size"}
_ONE = 2**53
"""A random float from 0 to 1, times this, is a whole number."""


@dataclass(frozen=True)
class Phase:
    """One part of a split."""

    name: str
    path: Path
    """Its sheet or folder, from the folder of the split."""
    units: int
    unit: str
    labels: str
    resolution: Resolution


def split(
    whole: AnyOrganiser, shares: Mapping[str, Fraction], seed: int, out: Path, messages: Messages
) -> list[Phase]:
    """Write a sheet for each phase, all or none, and describe each as read back."""
    require_empty(out)
    _require_every_patient(whole)
    with blame(LabelsError):
        strata = whole.strata(messages)
    phase_of = assign_phases(strata, list(shares.values()), seed)
    cleared = dict.fromkeys(_OF_THE_SOURCE & type(whole.settings).model_fields.keys())
    settings = whole.settings.model_copy(update=cleared)
    phases = []
    with new_folder(out) as draft:
        for number, name in enumerate(shares):
            kept, shown = phase_of == number, Path(f"{name}{whole.sheet_suffix}")
            path = draft / shown
            if settings.plugin and settings.plugin.has("read_labels"):
                path, shown = _in_own_folder(settings, draft / name, whole.sheet_suffix), Path(name)
            whole.write_sheet(whole.rows_of(kept), path)
            try:
                challenge = read_challenge(
                    whole.challenge.task, open_files(path), settings, Messages()
                )
            except (InputError, LabelsError) as error:
                raise LabelsError(
                    f"Phase {quoted(name)} would get {counted(int(kept.sum()), strata.noun)}, and "
                    f"could not be scored: {error.message.text} Raise its share, or "
                    "make fewer phases."
                ) from None
            part = organiser_of(challenge, path)
            described = part.describe(), part.resolution()
            phases.append(Phase(name, shown, int(kept.sum()), strata.noun, *described))
    return phases


def _require_every_patient(whole: AnyOrganiser) -> None:
    """Refuse labels from which one patient could end up in two phases."""
    cases = whole.truth.cases
    require_patients_settled(whole.truth, whole.settings)
    if column := cases.incomplete_patients:
        cells = zip(cases.names, column.text(), cases.included, strict=True)
        if unknown := [
            name for name, cell, is_included in cells if is_included and names_nobody(cell)
        ]:
            raise LabelsError(
                f"{whole.source}: column {quoted(column.name)} names no patient for "
                f"{counted(len(unknown), 'case')} ({first_few(sorted(unknown))}), so a patient "
                "could end up in two phases. Fill in every patient, or leave those cases out."
            )


def _in_own_folder(settings: Settings, folder: Path, suffix: str) -> Path:
    """Where a sheet goes, beside settings which keep a plug-in from reading it as its own."""
    changes = {"labels_file": f"labels{suffix}", "tag_key": None, "plugin_sha256": None}
    write_file(folder / SETTINGS, settings_text(settings.model_copy(update=changes)))
    return folder / f"labels{suffix}"


class Tally(NamedTuple):
    """One count to balance: the rows of a class, the same in a centre, or the units with it."""

    class_index: int
    centre: int | None = None
    of_units: bool = False


def assign_phases(strata: Strata, shares: Sequence[Fraction], seed: int) -> Ints:
    """Each unit's phase, as a place in `shares`. A unit with no row gets -1.

    Units go one by one, the large ones first, to the phase where they add least to the squared
    errors of its tallies. This is the Sainte-Laguë rule for seats, on several tallies at once.
    The growth is divided by the phase's share, so that a phase with twice the share takes twice as
    much before it costs the same. Of equal phases, the first is taken.
    """
    units = _tallies_of_units(strata)
    weights = _weights(units)
    common = math.lcm(*(share.numerator for share in shares))
    inverse_shares = [int(common / share) for share in shares]
    filled = [Counter[Tally]() for _ in shares]
    phase_of = np.full(strata.unit.max() + 1, -1)
    for unit in _large_first(units, weights, seed):
        added = units[unit]
        costs = [
            inverse_share * _growth(tallies, added, weights)
            for tallies, inverse_share in zip(filled, inverse_shares, strict=True)
        ]
        phase_of[unit] = cheapest = costs.index(min(costs))
        filled[cheapest].update(added)
    return phase_of


def _tallies_of_units(strata: Strata) -> dict[int, Counter[Tally]]:
    units: dict[int, Counter[Tally]] = defaultdict(Counter)
    rows = zip(strata.unit.tolist(), strata.kind.tolist(), strata.centre.tolist(), strict=True)
    for (unit, class_index, centre), count in Counter(rows).items():
        units[unit][Tally(class_index)] += count
        units[unit][Tally(class_index, centre)] += count
        units[unit][Tally(class_index, of_units=True)] = 1
    return units


def _weights(units: dict[int, Counter[Tally]]) -> dict[Tally, int]:
    """Whole numbers in proportion to 1 / total², so that a rare class weighs as a common one.

    A class's tally in one centre is held against the class's total in all centres.
    """
    totals = Counter[Tally]()
    for tallies in units.values():
        totals.update(tallies)
    sizes = {tally: totals[tally._replace(centre=None)] for tally in totals}
    common = math.lcm(*sizes.values())
    return {tally: (common // size) ** 2 for tally, size in sizes.items()}


def _growth(filled: Counter[Tally], added: Counter[Tally], weights: dict[Tally, int]) -> int:
    """How much the weighted sum of the squared tallies grows: (filled + added)² - filled²."""
    return sum(weights[tally] * n * (2 * filled[tally] + n) for tally, n in added.items())


def _large_first(
    units: dict[int, Counter[Tally]], weights: dict[Tally, int], seed: int
) -> list[int]:
    """The units by falling size, after each size is multiplied by a random factor from 1 to 2."""
    draws = np.random.RandomState(seed).random_sample(max(units) + 1).tolist()

    def squared_size(unit: int) -> int:
        factor = _ONE + int(draws[unit] * _ONE)
        return _growth(Counter(), units[unit], weights) * factor**2

    return sorted(sorted(units), key=squared_size, reverse=True)
