"""Seeded choices are exact, so a seed gives the same phases and stacks on every processor."""

import hashlib
import os
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from rarescore.organiser.base import Strata
from rarescore.organiser.splitting import assign_phases
from support import simulate

# Each makes numpy and OpenBLAS compute as on an older x86 processor, and is ignored on others.
PROCESSORS = [
    {},
    {"OPENBLAS_CORETYPE": "Nehalem", "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4 AVX2 FMA3 AVX512F"},
]


def phases_by_fractions(strata, shares, seed):
    """The rule as the docs state it, with a dense table of fractions."""
    units, columns = range(strata.unit.max() + 1), []
    for kind in np.unique(strata.kind):
        of_kind = strata.kind == kind
        for rows in [of_kind, *(of_kind & (strata.centre == c) for c in np.unique(strata.centre))]:
            counts = [int(np.sum(rows & (strata.unit == unit))) for unit in units]
            columns.append([Fraction(count, int(of_kind.sum())) for count in counts])
        having = set(strata.unit[of_kind].tolist())
        columns.append([Fraction(unit in having, len(having)) for unit in units])
    table, phases = np.array(columns).T, np.full(len(units), -1)
    factors = [1 + Fraction(draw) for draw in np.random.RandomState(seed).rand(len(units))]
    for unit in sorted(units, key=lambda unit: -sum(table[unit] ** 2) * factors[unit] ** 2):
        errors = []
        for choice in range(len(shares)):
            phases[unit] = choice
            held = [table[phases == phase].sum(axis=0) for phase in range(len(shares))]
            errors.append(sum(sum(h**2) / share for h, share in zip(held, shares, strict=True)))
        phases[unit] = errors.index(min(errors)) if any(table[unit]) else -1
    return phases


@pytest.mark.parametrize("seed", range(6))
def test_the_phases_are_those_of_the_rule_in_fractions(seed):
    random = np.random.RandomState(seed)
    unit, kind, centre = (random.randint(0, limit, 45) for limit in (24, 3, 2))
    shares = [Fraction(text) for text in ("0.6", "0.1", "0.3")]
    strata = Strata("patient", unit, kind, centre)
    np.testing.assert_equal(
        assign_phases(strata, shares, seed), phases_by_fractions(strata, shares, seed)
    )


@pytest.mark.parametrize("processor", PROCESSORS)
def test_a_seed_gives_the_pinned_phases_and_order_on_any_processor(processor):
    """All patients of a class and centre are alike, so ties abound."""
    rows = (f"{n}.png,{int(n // 3 % 10 == 0)},p{n // 3},{n // 3 % 3}\n" for n in range(900))
    simulate.write(Path("labels.csv"), "filename,class,patient_id,centre\n" + "".join(rows))
    for command in (
        "split labels.csv --phase validation=0.25 test=0.75 --out sheets",
        "pack sheets/test.csv --shuffle-seed 1 --out test",
    ):
        words = sys.executable, "-m", "rarescore", *command.split()
        subprocess.run(words, env=os.environ | processor, check=True, capture_output=True)
    digests = [
        hashlib.sha256(Path(name).read_bytes()).hexdigest()[:12]
        for name in ("sheets/test.csv", "test/ground-truth/ids.csv")
    ]
    assert digests == ["f8fa75f36394", "9d6cdada6940"]
