"""Laying out a lesion challenge: public ids that tell nothing, and what participants may know."""

from collections.abc import Sequence
from pathlib import Path

from rarescore.display import natural
from rarescore.files.output import csv_text
from rarescore.grand_challenge.ground_truth import CaseList
from rarescore.messages import Messages, UsageError
from rarescore.organiser import shuffling
from rarescore.organiser.base import Layout
from rarescore.organiser.bundle import Bundle, for_bundle
from rarescore.tasks.lesions.inputs.labels import to_document
from rarescore.tasks.lesions.model import CaseRecord, LesionTruth
from rarescore.tasks.lesions.organiser.images import find_sources, write_images
from rarescore.tasks.lesions.settings import LesionSettings

# What `check` and `rehearse` need to know of a submission.
_PUBLIC = {"shape", "axes", "metrics", "score", "most_marks", "mark_name", "score_column"}
_PUBLIC |= {"input_socket", "image_ending", "output_socket", "output_path"}
_PUBLIC |= {"case_score_socket", "case_score_path"}


def pack_lesions(
    truth: LesionTruth, settings: LesionSettings, layout: Layout, folder: Path, messages: Messages
) -> Bundle:
    """With images, the cases get opaque names. Without, they keep the names that they have."""
    layout.refuse("lesions, whose images stay as they are", "frames", "format", "size")
    if layout.images and layout.keep_ids:
        raise UsageError("--keep-ids is for images that are already out. Leave out --images.")
    phase = layout.phase or settings.submission or ("algorithm" if layout.images else "file")
    packed = for_bundle(settings, submission=phase, shape=truth.shape, axes=truth.axes)
    findings = []
    if layout.images:
        sources = find_sources(truth.records, layout.images, settings, messages)
        seed = settings.shuffle_seed
        if seed is None:
            own_ids = [case.id for case in truth.records]
            seed = shuffling.fresh_seed(own_ids, [truth.has_lesion], len(own_ids))
        packed = packed.model_copy(update={"shuffle_seed": seed})
        truth = truth.with_records(_renamed(truth.records, seed))
        findings = write_images(truth, sources, packed, folder, messages)
    elif not any(case.public_id for case in truth.records):
        messages.note(
            "The cases keep their ids, which cases.json makes public. If an id could tell of a "
            "lesion, add --images to have the images renamed."
        )
    public = {key: value for key, value in packed.to_values().items() if key in _PUBLIC}
    ids = sorted((case.public_name for case in truth.records), key=natural)
    listed = CaseList(format_version=1, task=settings.task, ids=ids, settings=public)
    renamed = [(case.id, case.public_id) for case in truth.records if case.public_id]
    hidden = {"ids.csv": csv_text([("id", "public_id"), *renamed])} if renamed else {}
    return Bundle(packed, to_document(truth), listed, hidden, findings)


def _renamed(cases: Sequence[CaseRecord], seed: int) -> list[CaseRecord]:
    ids = [case.id for case in cases]
    names = shuffling.public_names("case", len(ids), ids, seed, 1)
    name_of = dict(zip(shuffling.shuffled(ids, seed).tolist(), names, strict=True))
    return [case.model_copy(update={"public_id": name_of[n]}) for n, case in enumerate(cases)]
