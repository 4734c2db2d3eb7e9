"""Every way of saving one table gives the numbers of the clean file, or one clear message."""

import gzip
import io
import json
import pickle
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import rarescore
from rarescore import limits
from rarescore.files import delimited
from rarescore.files.archives import Allowance
from rarescore.inputs import schema
from rarescore.messages import InputError, Messages
from support import simulate
from support.commands import assert_holds, run, shared
from support.simulate import write

Y, S = simulate.scored_cases(250, 20)
IDS = [f"img_{n:03}.png" for n in range(len(Y))]
T = pd.DataFrame({"filename": IDS, "label": Y, "score": S})
P, L = T[["filename", "score"]].iloc[::-1], T[["filename", "label"]]
CSV = T.to_csv(index=False)
LOGIT = np.log(S / (1 - S))
NAMES = np.where(Y, "neo", "ndbe")
EXPECTED = rarescore.score(Y, S, IDS).to_metrics()
del EXPECTED["signature"], EXPECTED["warnings"], EXPECTED["protocol"], EXPECTED["operating_point"]


@pytest.fixture(params=["lists", "arrow"])
def either_reader(request, monkeypatch):
    monkeypatch.setattr(delimited, "LARGE", 0 if request.param == "arrow" else 10**9)


def csv(table, **options):
    return table.to_csv(**{"index": False, **options})


def saved(save):
    stream = io.BytesIO()
    save(stream)
    return stream.getvalue()


def zipped(members):
    def save(stream):
        with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)

    return saved(save)


def workbook(**sheets):
    def save(stream):
        with pd.ExcelWriter(stream, engine="xlsxwriter") as writer:
            for name, table in sheets.items():
                table.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
                writer.sheets[name].write(0, 0, "Run 3")

    return saved(save)


def score(content, *flags, labels=None):
    more = () if labels is None else ("--labels", write(Path("labels"), labels))
    return run("score", write(Path("data"), content), *more, *flags, "--json")


ORDINARY = {
    "dutch excel": csv(T.assign(label=NAMES), sep=";", decimal=",").encode("utf-8-sig"),
    "quoted decimal commas": csv(T, decimal=","),
    "utf-16 with a title": ("Run 3, final\n\n" + csv(T, sep="\t")).encode("utf-16"),
    "utf-16 with no mark": CSV.encode("utf-16-be"),
    "windows-1252": csv(T.assign(note="café"), lineterminator="\r\n").encode("cp1252"),
    "old mac": CSV.replace("\n", "\r"),
    "doubled returns": CSV.replace("\n", "\r\r\n"),
    "blank rows": CSV.replace("\nimg_1", "\n\n,,\n  \nimg_1") + ",,\n\n",
    "export details": "Model,resnet\nDate,2025-01-01\n\n" + CSV,
    "sep line": "sep=;\n" + csv(T, sep=";"),
    "spaces and case": CSV.replace("filename,label,score", "File Name,LABEL,Score ").replace(
        ",", " , "
    ),
    "trailing separator": CSV.replace("\n", ",\n"),
    "all quoted": csv(T.assign(note='a "b", c\nd'), quoting=1),
    "pandas index": csv(T.assign(label=Y * 1.0), index=True),
    "pandas index twice": csv(pd.read_csv(io.StringIO(T.to_csv()), dtype=str), index=True),
    "ids as the index": csv(T.set_index("filename").rename_axis(None), index=True),
    "no header": csv(T, header=False),
    "no header, names": "A title\n" + csv(T.assign(label=NAMES), header=False),
    "no header, no ids": csv(T[["label", "score"]], header=False),
    "savetxt": saved(lambda f: np.savetxt(f, np.c_[Y, S], header="label score")),
    "pandas numbered columns": csv(pd.DataFrame(np.c_[Y, S])),
    "unknown names": csv(T.set_axis(["bestand", "klasse", "kans"], axis=1)),
    "signed": csv(T.assign(label=2 * Y - 1)),
    "booleans": csv(T.assign(label=Y == 1)),
    "label twice": csv(T.assign(**{"class": NAMES})),
    "label, score": csv(T[["label", "score"]]),
    "with folds": csv(T.rename(columns={"filename": "image_id"}).assign(fold=Y, centre_id=1)),
    "two logits": csv(
        pd.DataFrame({"sample_id": IDS, "center": "a", "target": Y, "fold": 0}).assign(
            logits_0=np.arange(len(Y)), logits_1=np.arange(len(Y)) + LOGIT
        )
    ),
    "two probabilities": csv(L.assign(prob_ndbe=1 - S, prob_neo=S)),
    "logit beside its probability": csv(L.assign(logit=LOGIT, probability=S)),
    "decision beside the score": csv(T.assign(pred=(S > 0.5) * 1, age=50)),
    "bracketed": csv(T.assign(score=[f"[{s}]" for s in S])),
    "tiny": csv(T.assign(score=S * 1e-250)),
    "large logits": csv(T.assign(score=LOGIT + 800)),
    "parquet": pd.DataFrame({"filepath": IDS, "label_int": Y, "logit": LOGIT}).to_parquet(),
    "parquet index": T.astype({"score": "float32"}).set_index("filename").to_parquet(),
    "xlsx": workbook(notes=pd.DataFrame({"remark": ["fine"]}), results=T),
    **{
        f"json {o}": T.to_json(orient=o, double_precision=15)
        for o in ("records", "split", "columns", "index", "table")
    },
    "json lines": T.to_json(orient="records", lines=True, double_precision=15),
    "json lists": T.to_dict("list"),
    "npz": saved(lambda f: np.savez(f, ids=IDS, labels=Y, scores=S)),
    "npz of logits": saved(lambda f: np.savez(f, y_true=Y, logits=np.c_[-LOGIT, LOGIT])),
    "npy": saved(lambda f: np.save(f, np.c_[Y, S])),
    "gzip": gzip.compress(CSV.encode()),
    "zip": zipped({"run/a.csv": CSV, "run/README.md": "hello", "__MACOSX/._a.csv": "\0"}),
    "zip of folds": zipped({f"fold{n}.csv": csv(T[n::3]) for n in range(3)}),
    "zipped workbook": zipped({"a.xlsx": workbook(results=T)}),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_files_give_the_clean_numbers(kind, either_reader):
    assert_holds(score(ORDINARY[kind]).json, EXPECTED)


JOINED = {
    "another order": (csv(P), csv(L)),
    "windows paths": (csv(P.assign(filename="C:\\val\\" + P.filename)), csv(L)),
    "id to score": (dict(zip(P.filename.str[:-4], P.score, strict=True)), csv(L)),
    "no headers": (csv(P, header=False), csv(L.assign(label=NAMES), header=False)),
    "labels by id": (csv(P), dict(zip(IDS, NAMES, strict=True))),
    "sample submission": (csv(P.set_axis(["id", "target"], axis=1)), csv(L)),
    "flat list": (S.tolist(), csv(L)),
    "one column with decimal commas": (csv(T.score, sep=";", decimal=","), csv(L)),
    "npy": (saved(lambda f: np.save(f, S[:, None])), saved(lambda f: np.save(f, Y))),
    "by pandas index": (csv(P[["score"]], index=True), csv(L[["label"]], index=True)),
}


@pytest.mark.parametrize("kind", JOINED)
def test_joins(kind, either_reader):
    predictions, labels = JOINED[kind]
    flags = ["--same-order"] * (kind in ("flat list", "one column with decimal commas"))
    assert_holds(score(predictions, *flags, labels=labels).json, EXPECTED)


CELLS = st.sampled_from(["a", "b1", "0.5", "1", "", " 2 ", "#", '"x, y"', '"x\ny"'])
LINES = st.lists(st.lists(CELLS, min_size=3, max_size=3) | st.lists(CELLS, max_size=4), max_size=5)


@settings(max_examples=200)
@given(st.sampled_from(["id,label,score", ",x,score", "id,,score", "id,score,", "a,1,1"]), LINES)
def test_reading_by_columns_is_reading_by_rows(header, lines):
    data = "\n".join([header, "c,0,0.25", *map(",".join, lines)]).encode()

    def read():
        try:
            table = delimited.read_delimited(
                data, "a", schema.CASE_SCHEMA.words, Messages(), Allowance()
            )
        except InputError as error:
            return str(error)
        return list(table.rows), [(column.name, column.text()) for column in table.columns]

    with mock.patch.object(delimited, "_rectangular_table", return_value=None):
        expected = read()
    assert read() == expected


def test_ids_are_text(either_reader):
    labels = "id,label\n007,1\n07,0\n7,0\nNA,0\n1e3,0\n1000,1\n"
    predictions = "id,score\n1000,.8\n7,.1\nNA,.3\n07,.2\n1e3,.4\n007,.9\n"
    assert score(predictions, labels=labels).json["AUROC Full Dataset"] == 1
    score("id,score\n7,.1\n8,.2", labels="id,label\n07,0\n08,1").refused(1, "leading zeros")


def test_one_name_in_two_folders_is_two_cases():
    labels = "path,label\na/x.png,0\nb/x.png,1\n"
    outcome = score("path,score\nD:\\b\\x.jpg,.9\nD:\\a\\x.jpg,.1\n", labels=labels)
    assert outcome.json["AUROC"] == 1
    assert "matched one-to-one" in outcome.err
    score("path,score\nx.png,.9\nx.jpg,.1\n", labels=labels).refused(1, "not one-to-one")


@pytest.mark.parametrize("form", ["folder", "object", "columns"])
def test_scores_per_stack(form):
    stacks = simulate.stack_labels(Y, frames=100)
    simulate.write_input(Path("jobs"), stacks, S)
    lists = {
        name: S[100 * n : 100 * n + 100].tolist() for n, name in reversed([*enumerate(stacks)])
    }
    if form == "folder":
        for name, scores in lists.items():
            write(Path("data", name).with_suffix(".json"), scores)
    elif form == "object":
        write(Path("data"), lists)
    else:
        rows = [(name, n, s) for name, scores in lists.items() for n, s in enumerate(scores)]
        write(Path("data"), csv(pd.DataFrame(rows[::-1], columns=["stack", "index", "score"])))
    flags = "--labels", write(Path("labels.json"), stacks), "--json"
    assert run("score", "data", *flags).json == run("score", "jobs", *flags).json
    next(iter(stacks.values())).pop()
    write(Path("labels.json"), stacks)
    run("score", "data", *flags).refused(1, "100 scores but the stack has 99 frames")


def test_flags_settle_questions():
    table = T.set_axis(["key_a", "grade", "resnet"], axis=1).assign(vit=1 - S, flip=1 - Y)
    score(csv(table)).refused(1, "'grade', 'flip'", "--label-column")
    score(csv(table), "--label-column", "grade").refused(1, "'resnet', 'vit'", "--score-column")
    flags = "--label-column", "Grade", "--id-column", "key_a", "--score-column"
    outcome = score(csv(table), *flags, "3")
    assert_holds(outcome.json, EXPECTED)
    assert "scores from column 'resnet'" in outcome.err
    score(csv(table), *flags, "resnt").refused(1, "Did you mean 'resnet'?")
    score(CSV, "--id-column", "nope").refused(1, "--id-column")
    book = workbook(a=T.assign(score=1 - S), b=T)
    score(book).refused(1, "--sheet")
    assert_holds(score(book, "--sheet", "B").json, EXPECTED)


def test_one_class_against_the_others():
    classes = np.where(Y, "Foreign Body", np.where(np.arange(len(Y)) % 2, "Ulcer", "Normal"))
    table = L.assign(label=classes, Ulcer=1 - S, Normal=0.5, predicted_class="Ulcer")
    table["Foreign Body"] = S
    assert_holds(score(csv(table), "--positive", "foreign_body").json, EXPECTED)
    score(csv(table), "--positive", "Ulcr", "--score-column", "Ulcer").refused(3, "mean 'Ulcer'?")
    shift = np.arange(len(Y))
    logits = L.assign(label=classes, logit_ulcer=shift, logit_normal=shift - 1)
    logits["logit_foreign_body"] = shift + LOGIT
    assert_holds(score(csv(logits), "--positive", "Foreign Body").json, EXPECTED)


HEAD = "id,label,score\na,0,0.1\nb,1,0.9\nc,0,0.2\n"
REFUSED = {
    "blank score": (HEAD + "d,0,\n", None, 1, ["row 5", "'d'", "blank"]),
    **{
        f"score {cell}": (HEAD + f"d,0,{cell}\n", None, 1, ["row 5", "'d'"])
        for cell in ("NaN", "inf", "1e999", "#DIV/0!", "TRUE", "1_0", '"0,5"')
    },
    "thousands": ('label,score\n0,987\n1,"1,234"\n', None, 1, ["row 3", "thousands"]),
    "shifted cells": (HEAD + "d,0,0,5\n", None, 1, ["row 5", "4 cells"]),
    "decimal commas, not row names": ("id,score\n1,0,1\n2,1,9\n", None, 1, ["row 2", "3 cells"]),
    "unquoted decimal commas": ("label,score\n0,0,1\n1,0,9\n", None, 1, ["row 2", "3 cells"]),
    "cut row": (HEAD + "d,0", None, 1, ["row 5", "2 cells"]),
    "open quote": (HEAD + '"d,0,0.5\ne,0,0.1\n', None, 1, ["row 5", "quotation"]),
    "header in the middle": ("a,0,0.1\nid,label,score\nb,1,0.9\nc,0,0.3\n", None, 1, ["row 2"]),
    "numbered columns or data": ("0,1\n0,0.2\n1,0.7\n", None, 1, ["could be data"]),
    "two models": ("label,score_a,score_b\n0,.1,.9\n1,.9,.1", None, 1, ["--score-column"]),
    "two columns of one name": ("label,score,score\n0,.1,.9\n1,.9,.1", None, 1, ["--score-column"]),
    "negative class alone": ("label,prob_0\n0,.9\n1,.1", None, 1, ["negative class"]),
    "labels for predictions": (csv(L), csv(L), 1, ["no column holds scores"]),
    "pairs": ([[1 - s, s] for s in S], csv(L), 1, ["p1 alone"]),
    "text in a flat list": ([*S[1:], "0.5"], csv(L), 1, ["index 269", "text"]),
    "short list": (S[1:].tolist(), csv(L), 1, ["269 scores for 270 cases"]),
    "reordered, no ids": (csv(P[["score"]], index=True), csv(L), 1, ["reordered"]),
    "patients disagree": (
        "patient,score\nb,.9\na,.1\na,.2",
        "patient,label\na,0\na,0\nb,1",
        1,
        ["--id-column"],
    ),
    "missing": (csv(P[7:]), csv(L), 1, ["7 missing ids", "img_263.png", "2 more"]),
    "extra": (csv(P), csv(L[1:]), 1, ["1 extra id", "img_000.png"]),
    "repeated": (HEAD + "b,0,0.5\n", None, 1, ["1 repeated id", "'b'", "row 5"]),
    "repeated key": ('{"a": 0.1, "a": 0.2}', csv(L), 1, ["repeated key", "'a'"]),
    "repeated label": (csv(P), csv(pd.concat([L, L[:1]])), 3, ["repeated id"]),
    "blank id": (HEAD + ",0,0.5\n", None, 1, ["row 5", "id is blank"]),
    "one class": ("label,score\n1,.2\n1,.3\n", None, 3, ["no negative"]),
    "third class": (HEAD + "d,lgd,0.5\n", None, 3, ["row 5", "lgd", "--positive"]),
    "no labels": (csv(P), None, 2, ["--labels"]),
    "empty": ("", None, 1, ["empty"]),
    "header only": ("label,score\n", None, 1, ["no data"]),
    "pickle": (pickle.dumps(T), None, 1, ["pickled"]),
    "object array": (saved(lambda f: np.save(f, T.to_numpy())), None, 1, ["pickled"]),
    "cut gzip": (gzip.compress(CSV.encode())[:-20], None, 1, ["damaged"]),
    "cut workbook": (workbook(a=T)[:-99], None, 1, ["damaged"]),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_refusals(kind, either_reader):
    content, labels, code, words = REFUSED[kind]
    score(content, labels=labels).refused(code, *words)


@pytest.mark.parametrize("kind", [kind for kind, case in REFUSED.items() if case[2] == 1])
def test_the_container_names_no_flag(kind):
    content, labels, _, _ = REFUSED[kind]
    write(Path("in/predictions.csv"), content)
    write(Path("labels"), labels or csv(L))
    outcome = run("evaluate", "--input", "in", "--ground-truth", "labels", "--output", "out")
    assert "--" not in outcome.refused(1)


def test_limits(monkeypatch):
    nested = zipped({"a.zip": zipped({"a.csv.gz": gzip.compress(CSV.encode())})})
    assert_holds(score(nested).json, EXPECTED)
    score(zipped({"a.zip": nested})).refused(1, "nested")
    run("score", write(Path("a.csv"), CSV), "--iterations", 10**7).refused(2, "1000000")

    def far_cell(stream):
        with xlsxwriter.Workbook(stream) as book:
            sheet = book.add_worksheet()
            sheet.write(0, 0, "score")
            sheet.write(1_000_000, 16_000, 1)

    score(saved(far_cell)).refused(1, "limit")
    monkeypatch.setattr(limits, "FILE_BYTES", 5000)
    for content in (CSV, gzip.compress(b"0" * 9999), zipped({"a.csv": "0" * 9999})):
        score(content).refused(1, "limit")


@pytest.mark.parametrize("folder", ["inputs", "inputs/columns"])
def test_the_shared_cases(folder, monkeypatch):
    monkeypatch.chdir(shared(folder))
    for case in json.loads(Path("cases.json").read_text()):
        outcome, expected = run("score", case["file"], *case["args"], "--json"), case["outcome"]
        if "exit" in expected:
            outcome.refused(expected["exit"], expected["names"])
            continue
        if expected.pop("warns", False):
            assert any("constant" in warning for warning in outcome.json["warnings"])
        assert expected.pop("says", "") in outcome.err
        assert_holds(outcome.json, expected)


def test_a_real_entrants_workbook():
    files = shared("data/capsule-scores.xlsx"), "--labels", shared("data/capsule-labels.csv")
    expected = {"Score": 0.187099, "AUROC": 0.983862, "PPV@90RECALL Full Dataset": 0.422139}
    assert_holds(run("score", *files, "--positive", "Polyp", "--json").json, expected, 1e-6)
