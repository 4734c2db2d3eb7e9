"""`split`: one label sheet into phases that share no patient and are alike in class and centre."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

from rarescore.arrays import Floats, Ints
from rarescore.display import counted, quoted
from rarescore.errors import InputError, LabelsError, blame
from rarescore.files.output import new_folder, require_empty
from rarescore.files.sources import open_files
from rarescore.organiser.base import AnyOrganiser, Strata, organiser_of
from rarescore.organiser.findings import Resolution
from rarescore.remarks import Remarks

# These describe the ground truth that was split, not the sheets that are written.
_OF_THE_SOURCE = {"sheet", "submission", "public_id_column", "excluded_column", "stack_size"}


@dataclass(frozen=True)
class Phase:
    """One part of a split."""

    name: str
    units: int
    unit: str
    labels: str
    resolution: Resolution


def split(
    whole: AnyOrganiser, shares: Mapping[str, float], seed: int, out: Path, remarks: Remarks
) -> list[Phase]:
    """Write a sheet for each phase, all or none, and describe each as read back."""
    require_empty(out)
    with blame(LabelsError):
        strata = whole.strata(remarks)
    phase_of = assign(strata, np.array(list(shares.values())), seed)
    cleared = dict.fromkeys(_OF_THE_SOURCE & type(whole.settings).model_fields.keys())
    settings = whole.as_packed().model_copy(update=cleared)
    phases = []
    with new_folder(out) as draft:
        for number, name in enumerate(shares):
            kept, path = phase_of == number, draft / f"{name}.csv"
            whole.write_sheet(kept, path)
            try:
                challenge = whole.challenge.open(open_files(path), settings, Remarks())
            except (InputError, LabelsError) as error:
                cause = str(error).removeprefix(f"{path}: ").partition(". ")[0]
                raise LabelsError(
                    f"Phase {quoted(name)} would get {counted(int(kept.sum()), strata.noun)}, and "
                    f"could not be scored: {cause}. Raise its share, or make fewer phases."
                ) from None
            part = organiser_of(challenge, path)
            described = part.describe(), part.resolution()
            phases.append(Phase(name, int(kept.sum()), strata.noun, *described))
    return phases


def assign(strata: Strata, shares: Floats, seed: int) -> Ints:
    """Each unit's phase. A unit with no row gets none, which is -1.

    Units go one by one, the large ones first, to the phase where they add least to the squared
    errors of its counts. This is the Sainte-Lague rule for seats, on several counts at once.
    """
    counts = _counts(strata)
    sizes = np.sqrt(counts.multiply(counts).sum(axis=1))
    order = np.argsort(-sizes * np.random.RandomState(seed).uniform(1, 2, len(sizes)))
    filled, phases = np.zeros((counts.shape[1], len(shares))), np.full(len(sizes), -1)
    for unit in order[sizes[order] > 0].tolist():
        span = slice(counts.indptr[unit], counts.indptr[unit + 1])
        cells, added = counts.indices[span], counts.data[span]
        phases[unit] = best = np.argmin((added @ filled[cells] + added @ added / 2) / shares)
        filled[cells, best] += added
    return phases


def _counts(strata: Strata) -> sparse.csr_array:
    """For each unit: its rows of each class, the same by centre, and whether it has the class.

    Each is a share of its class's total, so that a rare class weighs as much as a common one.
    """
    weights = 1 / np.bincount(strata.kind)[strata.kind]
    in_centre = strata.kind * (strata.centre.max() + 1) + strata.centre
    by_class, by_centre = (
        sparse.csr_array((weights, (strata.unit, np.unique(cell, return_inverse=True)[1])))
        for cell in (strata.kind, in_centre)
    )
    present = (by_class > 0).astype(float)
    return sparse.csr_array(sparse.hstack([by_class, by_centre, present / present.sum(axis=0)]))
