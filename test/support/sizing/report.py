from rarescore.report.base import Reporter
from rarescore.report.parts import Section, Table


class SizingReporter(Reporter):
    def sections(self):
        rows = [
            [team, float(s.max())] for team, s in zip(self.teams, self.submissions, strict=True)
        ]
        return [Section("Sizes", [Table("largest", "The largest size.", ["team", "mm"], rows)])]


REPORTER = SizingReporter
