"""Seeded simulated data, in the file shapes of the organisers and the platform."""

import json
import uuid
from itertools import pairwise
from statistics import NormalDist

import numpy as np

INPUT_SOCKET = {
    "slug": "stacked-barretts-esophagus-endoscopy-images",
    "kind": "Image",
    "super_kind": "Image",
    "relative_path": "images/stacked-barretts-esophagus-endoscopy",
    "example_value": None,
}
OUTPUT_SOCKET = {
    "slug": "stacked-neoplastic-lesion-likelihoods",
    "kind": "Anything",
    "super_kind": "File",
    "relative_path": "stacked-neoplastic-lesion-likelihoods.json",
    "example_value": [0.2, 0.7],
}
TEST_SET = 23_176, 3_232
REGIONS = ["mouth", "esophagus", "stomach", "small intestine", "colon"]
FINDINGS = ["angiectasia", "blood", "erosion", "polyp", "ulcer"]


def separation(auroc):
    """How far apart two unit normals lie when they give this AUROC."""
    return NormalDist().inv_cdf(auroc) * 2**0.5


def scored_cases(negatives, positives, auroc=0.92, seed=0):
    """Shuffled labels and probabilities."""
    rng = np.random.RandomState(seed)
    labels = rng.permutation(np.repeat([0, 1], [negatives, positives]))
    logits = rng.normal(size=len(labels)) + separation(auroc) * labels
    return labels, 1 / (1 + np.exp(3 - 1.5 * logits))


def stack_labels(labels, frames=384, seed=0):
    """The organisers' JSON, with patients of one class each in four centres."""
    rng = np.random.RandomState(seed)
    stacks, patients = {}, np.maximum(1, np.bincount(labels) // 4)
    for first in range(0, len(labels), frames):
        records = []
        for index, label in enumerate(labels[first : first + frames]):
            number = 2 * rng.randint(patients[label]) + label
            patient = f"sim{'abcd'[number // 2 % 4]}_{number}"
            records.append(
                {
                    "filename": f"{patient}_{first + index}.png",
                    "index": index,
                    "class": "neo" if label else "ndbe",
                    "patient_id": patient,
                }
            )
        stacks[f"sim_batch_{first}_{first + len(records) - 1}.tiff"] = records
    return stacks


def job(pk, stack):
    """One entry of the platform's job list."""
    image = {"file": None, "image": {"name": stack}, "value": None, "interface": INPUT_SOCKET}
    output = {"file": "(a link)", "image": None, "value": None, "interface": OUTPUT_SOCKET}
    return {"pk": pk, "inputs": [image], "outputs": [output], "status": "Succeeded"}


def write(path, content):
    """Write text, bytes or JSON, making the folders on the way."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content) + "\n"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def output_path(folder, pk):
    return folder / pk / "output" / OUTPUT_SOCKET["relative_path"]


def write_input(folder, stacks, scores, make_job=job):
    """A platform input folder. Returns its jobs, in the order of the stacks."""
    rng, jobs, first = np.random.RandomState(1), [], 0
    for stack, records in stacks.items():
        pk = str(uuid.UUID(bytes=rng.bytes(16), version=4))
        jobs.append(make_job(pk, stack))
        write(output_path(folder, pk), list(map(float, scores[first : first + len(records)])))
        first += len(records)
    listed = sorted(jobs, key=lambda entry: entry["pk"])
    write(folder / "predictions.json", json.dumps(listed, indent=2) + "\n")
    return jobs


def write_labels(folder, stacks):
    """A ground truth laid out as the organisers' is, one frame to a line."""
    lines = (
        f"{json.dumps(stack)}: [\n" + ",\n".join(map(json.dumps, records)) + "\n]"
        for stack, records in stacks.items()
    )
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    return write(folder / "a_tarball_subdirectory" / "val_metadata.json", text)


def video_runs(rng, frames):
    """One video as (start, end, label): the regions in order, and some findings."""
    edges = [0, *sorted(rng.choice(range(20, frames - 20, 20), 4, replace=False).tolist()), frames]
    runs = [(edges[n], edges[n + 1] - 1, region) for n, region in enumerate(REGIONS)]
    runs.append((edges[3] - 8, edges[3] + 8, "pylorus"))
    for start in rng.choice(range(30, frames - 100, 100), 8, replace=False).tolist():
        runs.append((start, start + int(rng.randint(10, 70)), str(rng.choice(FINDINGS))))
    return runs


def as_tuples(runs):
    """Runs in the official cut: a new event whenever the set of labels changes."""
    edges = sorted({frame for start, end, _ in runs for frame in (start, end + 1)})
    events = []
    for start, stop in pairwise(edges):
        active = {label for first, last, label in runs if first <= start <= last}
        labels = [label for label in [*REGIONS, "pylorus", *FINDINGS] if label in active]
        if events and events[-1]["label"] == labels and events[-1]["end"] == start - 1:
            events[-1]["end"] = stop - 1
        elif labels:
            events.append({"start": start, "end": stop - 1, "label": labels})
    return events


def event_pair(videos=3, frames=3000, jitter=4, seed=0, noise_seed=0):
    """True events, and a prediction that misses some findings and misplaces the others."""
    rng, noise = np.random.RandomState(seed), np.random.RandomState(noise_seed + 1000)
    truth, predicted = [], []
    for number in range(1, videos + 1):
        runs = video_runs(rng, frames)
        moved = [
            (start + (shift := int(noise.randint(-jitter, jitter + 1))), end + shift, label)
            for start, end, label in runs[5:]
            if noise.rand() < 0.8 and start >= jitter
        ]
        false = int(noise.randint(frames - 40))
        moved.append((false, false + 25, str(noise.choice(FINDINGS))))
        truth.append({"video_id": str(number), "events": as_tuples(runs)})
        predicted.append({"video_id": str(number), "events": as_tuples(runs[:5] + moved)})
    return {"videos": truth}, {"videos": predicted}


def write_teams(folder, aurocs, negatives=2937, positives=300, seed=0):
    """labels.csv with patients in four centres, and teams/NAME.csv with correlated scores."""
    rng = np.random.RandomState(seed)
    labels, _ = scored_cases(negatives, positives, seed=seed)
    frames = next(iter(stack_labels(labels, len(labels), seed).values()))
    lines = (f"{f['filename']},{f['class']},{f['patient_id']}\n" for f in frames)
    write(folder / "labels.csv", "filename,label,patient_id\n" + "".join(lines))
    common = rng.normal(size=len(labels))
    for name, auroc in aurocs.items():
        logits = (common + rng.normal(size=len(labels))) / 2**0.5 + separation(auroc) * labels
        scores = 1 / (1 + np.exp(rng.uniform(3, 6) - 1.8 * logits))
        lines = (f"{f['filename']},{score}\n" for f, score in zip(frames, scores, strict=True))
        write(folder / "teams" / f"{name}.csv", "filename,score\n" + "".join(lines))
