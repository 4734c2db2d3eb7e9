import numpy as np

from rarescore.grand_challenge.ground_truth import CaseList
from rarescore.organiser.base import Organiser
from rarescore.organiser.bundle import Bundle, for_bundle
from rarescore.organiser.findings import Audit, Baseline


class SizingOrganiser(Organiser):
    def pack(self, layout, folder, messages):
        cases = CaseList(format_version=1, task="sizing", ids=list(self.truth))
        return Bundle(for_bundle(self.settings), {"millimetres": self.truth}, cases)

    def audit(self):
        sizes = np.array(list(self.truth.values()))
        error = float(np.abs(sizes - np.median(sizes)).mean())
        return Audit("Lesions", [Baseline("constant", "The median", {"Score": error})], [], {}, "")


ORGANISER = SizingOrganiser
