"""What an upload to the platform may not do: score by row order, probe names, or exhaust memory."""

import gzip
import io
import json
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import parquet
from scipy import stats

from rarescore.inputs import order as patterns
from support import simulate
from support.commands import run
from support.simulate import write

Y, S = simulate.scored_cases(270, 30)
IDS = [f"case{n}" for n in range(len(Y))]


@pytest.fixture(autouse=True)
def _labels_file(here):
    write_labels(Y)


def write_labels(labels, **columns):
    table = pd.DataFrame(columns or {"id": IDS}).assign(label=labels)
    write(Path("truth/labels.csv"), table.to_csv(index=False))


def evaluate(content=None):
    if content is not None:
        write(Path("in/predictions.csv"), content)
    return run("evaluate", "--input", "in", "--ground-truth", "truth", "--output", "out")


ROW = np.arange(len(Y))


def test_a_plain_list_needs_an_order_that_is_published():
    said = evaluate(S.tolist()).refused(1)
    assert said == "The submission: ids are needed. Write each case's id beside its score.\n"
    evaluate(pd.DataFrame({"score": S}).to_csv()).refused(1, "ids are needed")
    assert evaluate(dict(zip(IDS, S, strict=True))).code == 0
    expected = Path("out/metrics.json").read_text()
    write(Path("truth/challenge.toml"), "same_order = true")
    assert evaluate(S.tolist()).code == 0
    assert Path("out/metrics.json").read_text() == expected


def test_the_frames_of_a_lone_stack_go_by_number_whatever_the_files_name():
    labels = "--labels", write(Path("stacks.json"), simulate.stack_labels(Y)), "--json"
    table = pd.DataFrame({"frame": ROW, "score": S}).iloc[::-1].to_csv(index=False)
    expected = run("score", write(Path("a.json"), S.tolist()), *labels).json
    assert run("score", write(Path("a.csv"), table), *labels).json["AUROC"] == expected["AUROC"]


@pytest.mark.parametrize("seed", range(5))
def test_the_order_tests_agree_with_scipy(seed):
    positive = np.random.RandomState(seed).rand(len(Y)) < 0.1 + 0.1 * (ROW % 7 == 0)
    cases, positives, place = len(Y), positive.sum(), ROW % 40
    test = stats.mannwhitneyu(place[positive], place[~positive], method="asymptotic")
    assert patterns.trend(positive, place) == pytest.approx(test.pvalue)
    gaps, counts = np.unique(np.diff(np.flatnonzero(positive)), return_counts=True)
    chance = stats.nhypergeom.pmf(gaps - 1, cases, cases - positives, 1)
    tail = stats.binom.sf(counts - 1, counts.sum(), chance)[counts > 1].min()
    expected = min(1, tail * max(len(gaps), cases / positives))
    assert patterns.rhythm(positive) == pytest.approx(expected)


def test_no_message_confirms_a_guessed_id():
    guesses = (["case1", "x"], ["y", "x"], IDS[1:], [*IDS, "x"])
    assert len({evaluate(dict.fromkeys(ids, 0.5)).refused(1) for ids in guesses}) == 1


@pytest.mark.parametrize("sizes", [[100], [300], [100, 100]])
def test_no_files_name_confirms_a_stack(sizes):
    stacks = simulate.stack_labels(Y, frames=100)
    Path("truth/labels.csv").unlink()
    simulate.write_labels(Path("truth"), stacks)
    write(Path("truth/challenge.toml"), 'submission = "file"')
    outcomes = set()
    for guess in (Path(next(iter(stacks))).stem, "wrong"):
        names = [guess, "other"][: len(sizes)]
        files = [
            write(Path(f"in/{n}.json"), S[:size].tolist())
            for n, size in zip(names, sizes, strict=True)
        ]
        outcomes.add(evaluate())
        for file in files:
            file.unlink()
    assert len(outcomes) == 1


def saved(save):
    stream = io.BytesIO()
    save(stream)
    return stream.getvalue()


def zipped(**members):
    def save(stream):
        with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name.replace("_", "."), content)

    return saved(save)


def workbook(cells):
    def save(stream):
        with xlsxwriter.Workbook(stream) as book:
            sheet = book.add_worksheet()
            for row, column, value in cells:
                sheet.write(row, column, value)

    return saved(save)


def one_text_in_every_row(stream):
    text = pa.DictionaryArray.from_arrays(np.zeros(50_000, np.int32), ["x" * 100_000])
    parquet.write_table(pa.table({"id": text}), stream, store_schema=False, compression="gzip")


def zeros(count):
    return b"[" + b"0," * count + b"0]"


LARGE = {
    "gzip": lambda: gzip.compress(zeros(20_000_000), 1),
    "gzip that understates its size": lambda: (
        gzip.compress(zeros(20_000_000), 1) + gzip.compress(b" ")
    ),
    "plain": lambda: zeros(20_000_000),
    "records that share no key": lambda: [{f"k{n}": 1, "a": 1} for n in range(5000)],
    "a wide header over short rows": lambda: (
        "id,score," + ",".join(f"c{n}" for n in range(5000)) + "\na,0.5" * 9000
    ),
    "zip": lambda: zipped(a_json=zeros(5_000_000)),
    "many small files": lambda: zipped(**{f"{n}_json": zeros(500_000) for n in range(20)}),
    "npz": lambda: saved(lambda f: np.savez_compressed(f, scores=np.zeros(3_000_000))),
    "npy of booleans": lambda: saved(lambda f: np.save(f, np.zeros(20_000_000, bool))),
    "parquet": lambda: pd.DataFrame({"score": np.zeros(3_000_000)}).to_parquet(),
    "parquet with one long text": lambda: saved(one_text_in_every_row),
    "xlsx with a far cell": lambda: workbook([(0, 0, "score"), (900_000, 50, 1)]),
    "xlsx with one long text": lambda: workbook((row, 0, "x" * 32_000) for row in range(9000)),
}


@pytest.mark.parametrize("kind", LARGE)
def test_an_upload_far_past_the_labels_needs_is_refused_unparsed(kind):
    write(Path("in/predictions.csv"), LARGE[kind]())
    tracemalloc.start()
    try:
        evaluate().refused(1, "limit")
        assert tracemalloc.get_traced_memory()[1] < 40 << 20
    finally:
        tracemalloc.stop()


def test_a_jobs_output_is_bounded_but_the_job_list_is_not():
    Path("truth/labels.csv").unlink()
    stacks = simulate.stack_labels(Y, frames=100)
    simulate.write_labels(Path("truth"), stacks)
    jobs = simulate.write_input(Path("in"), stacks, S)
    write(Path("in/predictions.json"), [{**job, "log": "0," * 1_000_000} for job in jobs])
    assert evaluate().code == 0
    write(simulate.output_path(Path("in"), jobs[0]["pk"]), zeros(5_000_000))
    evaluate().refused(1, jobs[0]["pk"], "limit")


TABLE = pd.DataFrame({"id": IDS, "score": S})
FORMS = {
    "a.csv": (TABLE.to_csv(), False),
    "a.json": (TABLE.to_json(orient="records"), False),
    "a.zip": (zipped(a_parquet=TABLE.to_parquet()), False),
    "small.json": (S[:50].tolist(), True),
    "lines.json": (TABLE.to_json(orient="records", lines=True), True),
    "a.tsv": (TABLE.to_csv(sep="\t"), True),
    "a.xlsx": (workbook([(0, 0, "score"), (1, 0, 0.5)]), True),
    "parquet.csv": (TABLE.to_parquet(), True),
    "a.csv.gz": (gzip.compress(TABLE.to_csv().encode()), True),
}


@pytest.mark.parametrize("name", FORMS)
def test_check_says_what_the_upload_form_refuses(name):
    content, refused = FORMS[name]
    warnings = run("check", write(Path(name), content), "--json").json["warnings"]
    assert any("zip" in warning for warning in warnings) == refused


def test_a_downloaded_job_list_points_to_collect():
    stacks = simulate.stack_labels(Y, frames=100)
    jobs = [simulate.job(f"pk{n}", name) for n, name in enumerate(stacks)]
    listed = json.dumps(jobs).replace("(a link)", "https://example.org/media/a.json")
    labels = "--labels", write(Path("stacks.json"), stacks)
    files = write(Path("a.json"), listed), write(Path("b.json"), listed)
    run("score", files[0], *labels).refused(2, "rarescore collect")
    run("compare", *files, *labels).refused(2, "rarescore collect")
