"""ODELIA's breast MRI: three class scores for each breast, all pooled into one ROC curve."""

import numpy as np
import pandas as pd
from sklearn.metrics import auc, roc_curve

from rarescore import SubmissionError

SIDES, CLASSES = ["left", "right"], ["normal", "benign", "malignant"]


def read_labels(folder):
    table = pd.read_csv(folder / "ground_truth.csv", dtype={"studyID": str})
    return table.rename(columns={"studyID": "id", "Lesion_Left": "left", "Lesion_Right": "right"})


def read_job(job):
    output = job.outputs["bilateral-breast-classification-likelihoods"]
    try:
        scores = {f"{side}_{name}": float(output[side][name]) for side in SIDES for name in CLASSES}
        np.asarray_chkfinite([*scores.values()])
    except (KeyError, TypeError, ValueError):
        raise SubmissionError(f"Write a number for each of {CLASSES}, for {SIDES}.") from None
    return [{"id": job.inputs["dce-breast-mri-timepoint-0"].partition("^")[0], **scores}]


def curve(labels, predictions):
    """The specificities and sensitivities. Both tables have the studies in the same order."""
    is_class = labels[SIDES].to_numpy()[..., None] == np.arange(len(CLASSES))
    scores = predictions[[f"{side}_{name}" for side in SIDES for name in CLASSES]].to_numpy()
    false_rate, true_rate, _ = roc_curve(is_class.ravel(), scores.ravel(), drop_intermediate=False)
    return 1 - false_rate, true_rate


def area(labels, predictions):
    return auc(*curve(labels, predictions))


def sensitivity(labels, predictions):
    specificities, sensitivities = curve(labels, predictions)
    return np.interp(0.9, specificities[::-1], sensitivities[::-1])


def specificity(labels, predictions):
    specificities, sensitivities = curve(labels, predictions)
    return np.interp(0.9, sensitivities, specificities)
