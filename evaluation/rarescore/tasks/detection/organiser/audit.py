"""The audit of detection labels: what is earned blind, what the set resolves, and what leaks."""

from collections.abc import Container, Iterator, Mapping
from functools import partial
from itertools import islice

import numpy as np
from natsort import index_natsorted

from rarescore.arrays import Bools, Ints
from rarescore.display import counted, track
from rarescore.inputs.order import LEVEL, imbalance, order_faults
from rarescore.inputs.outputs import CaseScores
from rarescore.metrics.kinds import auroc
from rarescore.organiser.findings import (
    PAIRS,
    Audit,
    Baseline,
    Disclosure,
    Finding,
    Resolution,
    about_free_scores,
    resolvable,
)
from rarescore.organiser.leaks import about_names, about_order
from rarescore.ranking.pairing import paired_metrics
from rarescore.scoring.resampling import Resampling
from rarescore.scoring.result import Result
from rarescore.tasks.detection.organiser import blind
from rarescore.tasks.detection.organiser.blind import (
    MODEL_AUROC,
    DetectionChallenge,
    equal_models,
    without_intervals,
)
from rarescore.tasks.detection.organiser.sheets import centres_of, positives_of, units_of
from rarescore.tasks.detection.rare25 import MedianOfDraws, resampling_of
from rarescore.tasks.detection.settings import DetectionSettings
from rarescore.tasks.detection.truth import DetectionTruth, labels_for

_TRIALS = 11
_CENTRE_AUROC = 0.55
_SHUFFLES = 999
_TOO_MANY_FOR_LUCK = 10_000
"""From this many cases, one pair of simulated models stands for all."""
_NO_PAY_FOR_TIES = 'Use the rule "interpolated" in place of "official", so that ties earn nothing.'
_SEEDS = 11
_SEED_SPREAD = 0.2
_REPACK = (
    "Let `rarescore pack` shuffle and rename the cases: give it the --images for an algorithm "
    "phase, and neither --keep-ids nor a seed for the order."
)


def audit_detection(challenge: DetectionChallenge, cohort_sizes: Mapping[str, int]) -> Audit:
    """Score blind submissions, and look for what is wrong."""
    truth, settings = challenge.truth, challenge.settings
    centres = centres_of(truth)
    results = dict(_blind_results(without_intervals(challenge), centres))
    resolution, unsteady = resolve(challenge)
    findings = [*_about_constant(results["constant"], settings)]
    findings += [] if centres is None else _about_centres(truth, centres)
    findings += [_about_size(unsteady, resampling_of(truth, settings))] if unsteady else []
    where = "in the stack" if _public_order(truth)[1].any() else "among the cases"
    descriptions = {
        **_constants_in_words(results),
        "random": f"Random scores (the middle of {_TRIALS} tries)",
        "position": f"Position {where} (the better direction)",
        "stack": "The stack, knowing each one's share of positives",
        "centre": "The centre, knowing each one's share of positives",
    }
    baselines = [Baseline(name, descriptions[name], _row(each)) for name, each in results.items()]
    labels, chance = truth.describe(), results["constant"].ranked.chance
    labels += "" if chance is None else f"; chance is {chance:.4f}"
    answers = [labels_for(target, truth).truth.positive for target in settings.all_targets]
    sizes = list(cohort_sizes.values())
    disclosure = Disclosure.of(results["random"], settings.plan.metrics, answers, sizes)
    return Audit(labels, baselines, findings, *resolution, disclosure)


def free_scores(challenge: DetectionChallenge) -> Iterator[Finding]:
    """The ranked metrics on which a constant output does as well as the simulated models."""
    challenge = without_intervals(challenge)
    constants = dict(_constant_results(challenge))
    words = _constants_in_words(constants)
    seeds = range(PAIRS if challenge.truth.cases.count < _TOO_MANY_FOR_LUCK else 1)
    models = (model for seed in seeds for model in blind.equal_models(challenge, seed))
    remedy = "Rank on a metric that counts both classes, such as auroc or balanced_accuracy."
    if any(
        metric.arguments.get("rule") == "official" for metric in challenge.settings.plan.metrics
    ):
        remedy = _NO_PAY_FOR_TIES
    return about_free_scores(
        {words[name]: result for name, result in constants.items()},
        list(map(challenge.leaderboard_result, models)),
        "constant",
        remedy,
    )


def _constant_results(challenge: DetectionChallenge) -> Iterator[tuple[str, Result]]:
    settings, scored = challenge.settings, challenge.leaderboard_result
    yield "constant", scored(blind.constant(challenge))
    if any(output.takes_decisions for output in settings.outputs):
        yield "never", scored(blind.constant(challenge, 0))
    if any(metric.kind.name == "npv" for metric in settings.plan.metrics):
        yield "all-but-one", scored(blind.alarms_but_one(challenge))
    if blind.judged_by_loss(settings):
        yield "prevalence", scored(blind.prevalence(challenge))


def _constants_in_words(names: Container[str]) -> dict[str, str]:
    """What each of `_constant_results` is, where those of these names are there."""
    constant = "A probability of 1 for all" if "prevalence" in names else "The same score for all"
    return {
        "constant": "An alarm for every case" if "never" in names else constant,
        "never": "No alarm for any case",
        "all-but-one": "An alarm for every case but one negative",
        "prevalence": "The share of positives, as every case's probability",
    }


def _row(result: Result) -> dict[str, float]:
    """The Score and the metrics. Where those are at RARE25's ratio, the plain AUROC tells more."""
    if result.settings.plan.with_full_set:
        return {"Score": result.score, "AUROC": result.estimates["AUROC"].full}
    return {"Score": result.score} | {name: each.value for name, each in result.estimates.items()}


def _blind_results(
    challenge: DetectionChallenge, centres: Ints | None
) -> Iterator[tuple[str, Result]]:
    truth, scored = challenge.truth, challenge.leaderboard_result
    random = np.random.RandomState(0)
    yield from _constant_results(challenge)
    trials = (blind.at_random(challenge, random) for _ in range(_TRIALS))
    ranked = sorted(map(scored, track(trials, "Random scores", _TRIALS)), key=lambda r: r.score)
    yield "random", ranked[_TRIALS // 2]

    # Ties are broken at random, so that these rows do not also earn what the constant does.
    jitter = random.rand(truth.cases.count)
    rows, stack, position = _public_order(truth)
    guesses = {"position": partial(blind.by_position, position[np.argsort(rows)], jitter)}
    for name, group in (("stack", stack), ("centre", centres)):
        if group is not None and group.any():
            guesses[name] = partial(blind.by_group, group, jitter)
    for name, guess in guesses.items():
        yield name, scored(blind.answered(challenge, guess))


def _about_constant(result: Result, settings: DetectionSettings) -> Iterator[Finding]:
    for metric in settings.plan.metrics:
        each = result.estimates.get(metric.name)
        if not (
            each and each.chance and each.higher_is_better and each.value > each.chance * (1 + 1e-6)
        ):
            continue
        fault = f"A constant output scores {each.value:.4f} in {metric.name}, "
        if metric.arguments.get("rule") == "official":
            fault += (
                f"{each.value / each.chance:.1f} times chance: the official rule pays for tied "
                "scores that no threshold can split."
            )
            yield Finding("ties", "warning", fault, _NO_PAY_FOR_TIES)
        else:
            fault += (
                f"more than the {each.chance:.4f} of chance: this metric pays for the size of the "
                "scores, and not only for their order."
            )
            remedy = "Show that figure beside the leaderboard, or rank on a metric such as AUROC."
            yield Finding("constant", "warning", fault, remedy)


def _about_centres(truth: DetectionTruth, centres: Ints) -> Iterator[Finding]:
    rows = truth.counted
    positive, centres = truth.positive[rows], centres[rows]
    scores = blind.by_group(centres, np.zeros(len(centres)), positive)
    of_centres = auroc().on_full_set(positive, scores)
    if of_centres >= _CENTRE_AUROC and _centres_differ(
        positive, centres, units_of(truth).of_case[rows]
    ):
        yield Finding(
            "centre",
            "warning",
            f"The centre alone gives AUROC {of_centres:.3f}, so a model can earn that by "
            "recognising the equipment.",
            "Even out the share of positives among the centres, or also report the results with "
            "`--by centre`.",
        )


def _centres_differ(positive: Bools, centres: Ints, patients: Ints) -> bool:
    """Whether at most one shuffle of whole patients among the centres leaves them as uneven."""
    pairs = patients * (centres.max() + 1) + centres
    _, first, unit = np.unique(pairs, return_index=True, return_inverse=True)
    sizes, positives = np.bincount(unit), np.bincount(unit, weights=positive)

    def unevenness(centre: Ints) -> float:
        totals = np.maximum(np.bincount(centre, weights=sizes), 1)
        return float((np.bincount(centre, weights=positives) ** 2 / totals).sum())

    seen, random = unevenness(centres[first]) * (1 - 1e-9), np.random.RandomState(0)
    shuffles = (unevenness(random.permutation(centres[first])) for _ in range(_SHUFFLES))
    return len(list(islice((value for value in shuffles if value >= seen), 2))) < 2


def _about_size(faults: list[str], resampling: Resampling) -> Finding:
    of_draws = resampling.method == "draws"
    more = "Add cases or lower ratio. Fix the seed before launch." if of_draws else "Add cases."
    remedy = f"{more} Let `rarescore compare` say which ranks differ."
    return Finding("small-sample", "warning", " ".join(faults), remedy)


def resolve(challenge: DetectionChallenge) -> tuple[Resolution, list[str]]:
    """What simulated models show of the set, and what is wrong with that."""
    models = [model for seed in range(PAIRS) for model in equal_models(challenge, seed)]
    sentences, faults = [], list[str]()
    # On few patients, a model's AUROC may be far from the one that it was simulated for.
    aurocs = np.array([_auroc(challenge, model) for model in models])
    nearest, usual = int(np.argmin(abs(aurocs - MODEL_AUROC))), round(float(aurocs.mean()), 2)
    figures: dict[str, object] = {"simulated_auroc": usual}
    resampling = challenge.task.resampling(
        challenge.truth, challenge.score_subset, challenge.settings
    )
    if isinstance(resampling, MedianOfDraws):
        reseeded = (challenge.with_settings(seed=seed) for seed in range(_SEEDS))
        model = models[nearest]
        results = [each.leaderboard_result(model) for each in track(reseeded, "Seeds", _SEEDS)]
        drawn, scores = results[0].positives_drawn, [result.score for result in results]
        low, high = min(scores), max(scores)
        figures |= {"positives_drawn": drawn, "score_range_over_seeds": [low, high]}
        sentences.append(
            f"A draw holds {counted(drawn, 'positive')}. A simulated model of AUROC "
            f"{aurocs[nearest]:.2f} scores {low:.4f} to {high:.4f} under {_SEEDS} seeds."
        )
        faults += resampling.about_size(drawn)
        if high > (1 + _SEED_SPREAD) * low > 0:
            spread = high / low - 1
            faults.append(f"The seed alone moves a simulated model's score by {spread:.0%}.")
    quick = challenge.with_settings(iterations=100)
    draws = paired_metrics(quick, list(map(quick.match, models)))
    gaps, factors, text = resolvable(draws, f"simulated models of AUROC {usual:.2f}")
    faults += [] if gaps or factors else [text]
    first_factor = next(iter(factors.values()), None)
    figures |= {"auroc_gap": gaps.get("AUROC"), "ppv_odds_factor": first_factor, "gaps": gaps}
    return Resolution(figures, " ".join([*sentences, text])), faults


def _auroc(challenge: DetectionChallenge, model: CaseScores) -> float:
    """On the cases that the Score counts, and as a mean over any targets."""
    matched = challenge.match(model).part(challenge.score_subset)
    cases = matched.cases_of(challenge.settings.plan.metrics[0])
    return float(np.mean([auroc().on_cases(each) for each in cases.values()]))


def _public_order(truth: DetectionTruth) -> tuple[Ints, Ints, Ints]:
    """The rows as a participant meets them, and each one's stack and position in it."""
    cases = truth.cases
    rows = np.arange(cases.count)
    if cases.stacks and len(cases.stacks) < cases.count:
        sizes = list(cases.stacks.values())
        stack = np.repeat(np.arange(len(sizes)), sizes)
        return rows, stack, rows - (np.cumsum(sizes) - sizes)[stack]
    if ids := cases.stacks or cases.public_ids or cases.ids:
        return np.array(index_natsorted(ids)), np.zeros_like(rows), rows
    return rows, np.zeros_like(rows), rows


def find_leaks(truth: DetectionTruth) -> Iterator[Finding]:
    """Everything that tells a label without an image. Of several targets, the first will do."""
    found: dict[tuple[str, str], Finding] = {}
    for positive in positives_of(truth):
        for finding in _in_order(truth, positive):
            found.setdefault((finding.kind, finding.severity), finding)
    yield from found.values()
    yield from _in_names(truth)


def _in_order(truth: DetectionTruth, in_rows: Bools) -> Iterator[Finding]:
    rows, stack, position = _public_order(truth)
    positive = in_rows[rows]
    ids = None if truth.cases.stacks else truth.cases.public_ids or truth.cases.ids
    where = "In the stacks" if truth.cases.stacks else "Sorted by id" if ids else "In the rows"
    if finding := about_order(positive, position, where, _REPACK):
        yield finding
    elif ids and (faults := order_faults(in_rows, position)):
        yield Finding(
            "order",
            "warning",
            f"In the rows of the labels, the positives {' and '.join(faults)}. Any public list in "
            "the same order gives labels away.",
            _REPACK,
        )
    if stack.any() and imbalance(positive, stack) < LEVEL:
        shares = np.bincount(stack, weights=positive) / np.bincount(stack)
        yield Finding(
            "stack",
            "error",
            f"The stacks hold from {shares.min():.1%} to {shares.max():.1%} positives, more uneven "
            "than a shuffle leaves them, so a frame's stack tells its label.",
            _REPACK,
        )


def _in_names(truth: DetectionTruth) -> Iterator[Finding]:
    cases = truth.cases
    if cases.stacks:
        names = [name for name, size in cases.stacks.items() for _ in range(size)]
    else:
        names = list(cases.public_ids or cases.ids or ())
    classes = truth.classes.codes().values if truth.classes else []
    return about_names(names, classes, truth.cases.patients, _REPACK)
