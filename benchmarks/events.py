"""The event task: the 80 Galar videos, very many events, and very large frame numbers."""

import json
import tempfile
import tracemalloc
from pathlib import Path

import rarescore
from measure import IMPORTS, RARESCORE, begin, galar, processes, python, seconds, verdict
from support.simulate import write


def one_frame_events(count, step, shift=0):
    """Every other event is moved by `shift`, so that hits and misses alternate."""
    frames = (number * step + shift * (number % 2) for number in range(count))
    events = [{"start": frame, "end": frame, "label": ["polyp"]} for frame in frames]
    return {"videos": [{"video_id": "1", "events": events}]}


def main():
    begin("Events")
    truth = json.loads(galar().read_text())
    late = json.loads(galar().read_text())
    for event in (event for video in late["videos"] for event in video["events"]):
        event["start"], event["end"] = event["start"] + 1, event["end"] + 1
    parse = f"{IMPORTS}; import json; [json.load(open(path)) for path in sys.argv[1:]]"
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        files = write(root / "truth/a.json", truth), write(root / "input/predictions.csv", late)
        folders = ["--input", root / "input", "--ground-truth", root / "truth", "--output", root]
        ours, floor = processes([*RARESCORE, "evaluate", *folders], python(parse, *files))
    print(f"80 videos: evaluate {ours}; imports and parsing {floor}")
    verdict("evaluate / imports and parsing", ours.seconds / floor.seconds, at_most=3)

    pairs = {n: (one_frame_events(n, 2), one_frame_events(n, 2, 1)) for n in (20_000, 200_000)}
    few, many = (seconds(lambda p=p: rarescore.score_events(*p), 3) for p in pairs.values())
    print(f"\nSimulated one-frame events a side: 20,000 in {few:.3f} s; 200,000 in {many:.3f} s")
    verdict("time for 10 times the events (quadratic: 100)", many / few, at_most=15)

    peaks = []
    for step in (2, 10**10):
        pair = one_frame_events(20_000, step), one_frame_events(20_000, step, 1)
        tracemalloc.start()
        rarescore.score_events(*pair)
        peaks.append(tracemalloc.get_traced_memory()[1] / 2**20)
        tracemalloc.stop()
    print(f"\n20,000 events to frame 4e4: {peaks[0]:.1f} MiB; to frame 2e14: {peaks[1]:.1f} MiB")
    verdict("memory, far frames / near frames", peaks[1] / peaks[0], at_most=1.1)


if __name__ == "__main__":
    main()
