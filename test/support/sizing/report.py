from rarescore.report.base import Reporter
from rarescore.report.parts import ReportTable, Section


class SizingReporter(Reporter):
    def sections(self):
        rows = [[team, float(s.max())] for team, s in zip(self.teams, self.matched, strict=True)]
        return [
            Section("Sizes", [ReportTable("largest", "The largest size.", ["team", "mm"], rows)])
        ]


REPORTER = SizingReporter
