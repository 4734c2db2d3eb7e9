"""`split`: one label sheet into phases that share no patient and are alike in class and centre."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from rarescore.challenge.challenge import read_challenge
from rarescore.display import counted, quoted
from rarescore.files.output import new_folder, require_empty
from rarescore.files.sources import open_files
from rarescore.messages import InputError, LabelsError, Messages, blame
from rarescore.organiser.apportioning import assign_phases
from rarescore.organiser.base import AnyOrganiser, organiser_of
from rarescore.organiser.findings import Resolution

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
    whole: AnyOrganiser, shares: Mapping[str, Fraction], seed: int, out: Path, messages: Messages
) -> list[Phase]:
    """Write a sheet for each phase, all or none, and describe each as read back."""
    require_empty(out)
    with blame(LabelsError):
        strata = whole.strata(messages)
    phase_of = assign_phases(strata, list(shares.values()), seed)
    cleared = dict.fromkeys(_OF_THE_SOURCE & type(whole.settings).model_fields.keys())
    settings = whole.settings.model_copy(update=cleared)
    phases = []
    with new_folder(out) as draft:
        for number, name in enumerate(shares):
            kept, path = phase_of == number, draft / f"{name}{whole.sheet_suffix}"
            whole.write_sheet(kept, path)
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
            phases.append(Phase(name, int(kept.sum()), strata.noun, *described))
    return phases
