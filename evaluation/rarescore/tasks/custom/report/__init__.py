"""The custom task's report: the sections that every task has, and its own methods."""

from rarescore.report.base import AnyReporter


class CustomReporter(AnyReporter):
    """Nothing is known of what the rows mean, so nothing is drawn of them."""

    def methods(self) -> str:
        """The functions, which the signature pins by the file's hash, and the intervals."""
        of_samples = self.results[0].resampling.methods(self.settings.plan.metrics, 0)
        return f"{super().methods()} The functions are the organisers' own. {of_samples}"


REPORTER = CustomReporter
