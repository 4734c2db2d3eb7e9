"""The bootstrap samples on which detection submissions are compared."""

from collections.abc import Sequence

from rarescore.arrays import Floats
from rarescore.display import counted
from rarescore.ranking.readers import mark_misread
from rarescore.scoring.matched import Matched
from rarescore.scoring.paired import PairedDraws
from rarescore.scoring.pairing import measure_together, paired_tests, values_of_results
from rarescore.scoring.results import Result
from rarescore.tasks.detection.estimators import FullSet, estimator_of
from rarescore.tasks.detection.matching import Answered, Outputs
from rarescore.tasks.detection.model import Truth
from rarescore.tasks.detection.selection import units_of
from rarescore.tasks.detection.settings import DetectionSettings


def paired_draws(
    truth: Truth,
    models: Sequence[Floats | Outputs],
    settings: DetectionSettings,
    results: Sequence[Result] = (),
) -> PairedDraws:
    """Every model on the same samples of both classes at full size, by patient where known.

    Full-set `results` hold these very samples already, which spares measuring them again.
    """
    parts = [Answered.of(truth, model, settings).ranked_part() for model in models]
    estimator = estimator_of(settings, parts[0].truth)
    metrics = parts[0].scorable([estimator.for_pairs(metric) for metric in settings.reported])
    ranked_truth, terms = parts[0].truth, [part.terms(metrics) for part in parts]
    if results and estimator.method != "draws":
        values = values_of_results(results)
    else:
        bootstrap = FullSet(settings).bootstrap(ranked_truth)
        values = measure_together([Matched(own, bootstrap) for own in terms])
    units = units_of(ranked_truth)
    tests = paired_tests(values, terms, units, settings.weighted_score)
    tests = mark_misread(tests, terms, settings.weighted_score)
    method = (
        f"Differences were tested on {counted(settings.iterations, 'bootstrap sample')} of the "
        f"{units.name}s at full size, stratified by class. {estimator.pairs_sentence()}"
    )
    return PairedDraws(tests, units.name, method.strip())
