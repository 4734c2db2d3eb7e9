"""`baseline ensemble`: a folder that refers to several runs, with its own out-of-fold table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rarescore_baseline.scorer import UsageError, new_folder, require_empty
from rarescore_baseline.stills.ensembles import DESCRIPTION, Entry, open_entry
from rarescore_baseline.stills.out_of_fold import join_runs
from rarescore_baseline.stills.pooling import Pool
from rarescore_baseline.stills.summary import Summary, summarise


@dataclass(frozen=True)
class Ensembled:
    """The pooled runs, and their out-of-fold figures."""

    entry: Entry
    summary: Summary


def write_ensemble(runs: Sequence[Path], pool: Pool | None, recall: float, out: Path) -> Ensembled:
    """Pool runs or ensembles into a new ensemble."""
    require_empty(out)
    entry = open_entry(runs, pool)
    if (ratio := entry.runs[0].ratio) is None:
        raise UsageError(f"{runs[0]}: this is one model. Give runs to pool it with.")
    folders = [run.folder for run in entry.runs]
    table = join_runs(folders)
    with new_folder(out) as draft:
        (draft / DESCRIPTION).write_text(entry.describe(out, folders), encoding="utf-8")
        table.write(draft, entry.pool)
    return Ensembled(entry, summarise(table, entry.pool, ratio, recall))
