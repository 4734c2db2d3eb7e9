"""The bootstrap samples on which lesion submissions are compared."""

from collections.abc import Sequence

from rarescore.ranking.readers import mark_misread
from rarescore.scoring.paired import PairedDraws
from rarescore.scoring.pairing import paired_tests, values_of_results
from rarescore.tasks.lesions.matching import Matches
from rarescore.tasks.lesions.result import LesionResult
from rarescore.tasks.lesions.sampling import bootstrap_of, ranked_cases
from rarescore.tasks.lesions.scoring import for_engine

_READER_REMEDY = (
    "To compare fairly, keep the model's marks from a threshold that was fixed on other data, and "
    "give --metric lesion_f1."
)


def paired_draws(matches: Sequence[Matches], results: Sequence[LesionResult]) -> PairedDraws:
    """The results' own samples, which redraw the whole test set."""
    truth, settings = matches[0].truth, results[0].settings
    case_numbers, score = ranked_cases(truth, settings), settings.weighted_score
    terms = [for_engine(own, case_numbers, settings).terms for own in matches]
    units = bootstrap_of(truth, case_numbers, settings).units
    tests = paired_tests(values_of_results(results), terms, units, score)
    method = "Differences were tested on the same samples."
    return PairedDraws(mark_misread(tests, terms, score, _READER_REMEDY), units.name, method)
