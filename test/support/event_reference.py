"""Temporal mAP in plain loops, from its definition. Nothing here uses rarescore."""


def spans_of(video, label):
    return [(e["start"], e["end"]) for e in video["events"] if label in e["label"]]


def iou(a, b):
    shared = max(0, min(a[1], b[1]) - max(a[0], b[0]) + 1)
    return shared / ((a[1] - a[0] + 1) + (b[1] - b[0] + 1) - shared)


def matches(true, predicted, threshold):
    """For each prediction, the true span that it takes, or -1."""
    taken = []
    for span in predicted:
        free = (n for n, other in enumerate(true) if n not in taken)
        taken.append(next((n for n in free if iou(span, true[n]) >= threshold), -1))
    return taken


def average_precision(true, predicted, threshold):
    if not true:
        return 0.0 if predicted else 1.0
    total = hits = 0
    for seen, taken in enumerate(matches(true, predicted, threshold), 1):
        if taken >= 0:
            hits += 1
            total += hits / seen
    return total / len(true)


def frames_of(spans):
    return {frame for start, end in spans for frame in range(start, end + 1)}


def runs_of(spans):
    frames = frames_of(spans)
    starts = sorted(frame for frame in frames if frame - 1 not in frames)
    return list(zip(starts, sorted(f for f in frames if f + 1 not in frames), strict=True))


def cells(truth, predicted, labels):
    """(label, true spans, predicted spans) for each label of each video that counts."""
    guesses = {video["video_id"]: video for video in predicted["videos"]}
    return [
        (label, spans_of(video, label), spans_of(guesses[video["video_id"]], label))
        for video in truth["videos"]
        if any(event["label"] for event in video["events"])
        for label in labels
    ]


def mean(values):
    values = list(values)
    return sum(values) / len(values)


def figures(truth, predicted, labels):
    """Every figure of metrics.json, with nested keys joined by dots."""
    table = cells(truth, predicted, labels)
    values = {"empty_baseline": mean(not true for _, true, _ in table)}
    for key, threshold in (("mAP_50", 0.5), ("mAP_95", 0.95)):
        values[key] = mean(average_precision(t, p, threshold) for _, t, p in table)
        values[f"present_only.{key}"] = mean(
            average_precision(t, p, threshold) for _, t, p in table if t
        )
        values[f"per_label_cut.{key}"] = mean(
            average_precision(runs_of(t), runs_of(p), threshold) for _, t, p in table
        )
    rows = []
    for label in labels:
        pairs = [(t, p) for name, t, p in table if name == label]
        true, guessed = (sum(len(pair[side]) for pair in pairs) for side in (0, 1))
        hits = sum(taken >= 0 for t, p in pairs for taken in matches(t, p, 0.5))
        shared = sum(len(frames_of(t) & frames_of(p)) for t, p in pairs)
        frames = sum(len(frames_of(t)) + len(frames_of(p)) for t, p in pairs)
        if true or guessed:
            precision, recall = hits / max(guessed, 1), hits / max(true, 1)
            f1 = 2 * precision * recall / (precision + recall) if hits else 0
            rows.append((precision, recall, f1, 2 * shared / frames))
    for place, key in enumerate(("event_precision", "event_recall", "event_f1", "frame_f1")):
        values[key] = mean(row[place] for row in rows)
    return values
