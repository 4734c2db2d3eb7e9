"""The lesion task as the commands see it: files in, results out."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from rarescore import limits
from rarescore.cases.values import invalid, wanted
from rarescore.challenge.task import Listed, Task
from rarescore.display import counted
from rarescore.errors import InputError, LabelsError, RarescoreError, UsageError, blame
from rarescore.files.sources import FileSet
from rarescore.grand_challenge.jobs import find_job_list
from rarescore.remarks import Remarks
from rarescore.scoring.paired import PairedDraws
from rarescore.tasks.lesions import cautions, scoring
from rarescore.tasks.lesions.fit import check_fit
from rarescore.tasks.lesions.inputs import images, jobs, recognition, tables
from rarescore.tasks.lesions.inputs.case_lists import truth_for_check
from rarescore.tasks.lesions.inputs.labels import read_labels
from rarescore.tasks.lesions.inputs.roster import Roster
from rarescore.tasks.lesions.inputs.uploads import read_upload
from rarescore.tasks.lesions.model import Submission, Truth
from rarescore.tasks.lesions.result import LesionResult
from rarescore.tasks.lesions.settings import LesionSettings


class LesionTask(Task[LesionSettings, Truth, Submission, LesionResult]):
    """Lesions in images or scans, and marks that say where they are."""

    settings_type = LesionSettings
    defers = True
    """A table with a label or a score for each case may have coordinates too. So where no setting
    names the task, detection gets the first try."""

    @classmethod
    def claims(cls, files: FileSet) -> bool:
        """Whether the files are masks, maps, lesions or marks."""
        return recognition.are_lesion_files(files)

    @classmethod
    def suits(cls, files: FileSet) -> bool:
        """Whether a flag may ask for this task. It may, unless the files are a table of cases.

        Such a table has no coordinates, and is no job list or stored ground truth.
        """
        if images.images_are_the_data(files):
            return True
        table = recognition.first_table(files)
        if table is None or tables.shape_of(table):
            return True
        return bool(find_job_list(files, None)) or cls.claims(files)

    @classmethod
    def explain(cls, files: FileSet, error: RarescoreError) -> RarescoreError:
        """Another task's refusal, naming this task if the files look like its own."""
        advice = (
            "Those belong to the lesions task: give labels that place each lesion, with task = "
            '"lesions" in the settings or a preset such as luna16 or picai.'
        )
        if recognition.look_like_masks_or_maps(files):
            advice = f"These look like masks or detection maps. {advice}"
            if images.without_images(files).sources:
                return error.with_hint(advice)
            return type(error)(f"{files.name}: there are only images in it. {advice}")
        if files.sources and not images.without_images(files).sources:
            return error.with_hint(f"Are these masks or detection maps? {advice}")
        table = recognition.first_table(files)
        if cls.claims(files) or (table is not None and tables.shape_of(table)):
            return error.with_hint(f"These look like points or boxes. {advice}")
        return error

    @classmethod
    def open(cls, files: FileSet, settings: LesionSettings, remarks: Remarks) -> Self:
        """The challenge of these labels, once they are checked against the settings."""
        truth = read_labels(files, settings, remarks)
        check_fit(truth, settings)
        return cls(settings, truth)

    @classmethod
    def open_both(
        cls, files: FileSet, settings: LesionSettings, remarks: Remarks
    ) -> tuple[Self, Submission]:
        """Masks and maps that share a folder."""
        if not images.holds_masks_and_maps(files):
            raise UsageError(f"{files.name}: this does not hold lesions and marks. Give --labels.")
        with blame(LabelsError):
            challenge = cls.open(files, settings, remarks)
        return challenge, challenge.read(files, remarks)

    @classmethod
    def check(
        cls, files: FileSet, listed: Listed, settings: LesionSettings, remarks: Remarks
    ) -> str:
        """Read a submission without scoring it, and say what it holds."""
        known = truth_for_check(files, listed, settings)
        submission = cls(settings, known).read_submission(files, remarks)
        marks, marked = len(submission.marks.case), len(set(submission.marks.case))
        if not marks and not remarks.problems:
            remarks.warn("The submission has no mark.")
        if known.has_lesion.any() and not remarks.problems:
            with suppress(RarescoreError):  # `check` may lack the settings that these labels need
                check_fit(known, settings)
                matches = scoring.match_submission(known, submission, settings)
                for warning in cautions.about_axes(matches, settings):
                    remarks.warn(warning)
        others = f" and none in {len(known.cases) - marked:,}" if len(known.cases) > marked else ""
        return f"{counted(marks, 'mark')} in {counted(marked, 'case')}{others}"

    def describe(self) -> str:
        """The labels in a few words, for the organiser."""
        return self.truth.describe()

    def upload_bytes(self) -> int:
        """Room for over a thousand marks in every case, or for maps."""
        if self.truth.shape == "maps":
            return limits.UNPACKED_BYTES
        return (16 << 20) + (256 << 10) * len(self.truth.cases)

    def read_submission(self, files: FileSet, remarks: Remarks) -> Submission:
        """Checked marks on the cases of the labels."""
        truth, settings = self.truth, self.settings
        if job_list := find_job_list(files, settings.submission):
            submission = jobs.read_job_marks(files, job_list, truth, settings, remarks)
        else:
            roster = Roster(truth.cases, on_platform=settings.submission is not None)
            submission = read_upload(files, truth, roster, settings, remarks)
        output = settings.case_output
        if submission.case_scores is None and invalid(submission.marks.score, output).any():
            raise InputError(
                f"{files.name}: a case gets the score of its highest mark, and the metrics need "
                f"that to be {wanted(output)}. Write each mark's score as such."
            )
        if submission.case_scores is None and settings.case_metrics:
            remarks.note("No scores were given for the cases, so each has its highest mark's.")
        return submission

    def score(self, submission: Submission, remarks: Remarks) -> LesionResult:
        """The result that the leaderboard gets."""
        matches = scoring.match_submission(self.truth, submission, self.settings)
        warnings = [*remarks.warnings, *cautions.public_warnings(matches, self.settings)]
        return scoring.score_matches(matches, self.settings, warnings)

    def score_locally(
        self, submission: Submission, remarks: Remarks, by: Sequence[str] | None = None
    ) -> LesionResult:
        """That result, with the groups of `--by` and a check on the order of the axes."""
        settings = self.settings
        matches = scoring.match_submission(self.truth, submission, settings)
        for note in cautions.about_cut(matches, settings):
            remarks.note(note)
        warnings = [*remarks.warnings, *cautions.public_warnings(matches, settings)]
        warnings += cautions.about_axes(matches, settings)
        result = scoring.score_matches(matches, settings, warnings)
        return scoring.with_groups(result, matches, by) if by else result

    def paired_draws(
        self, submissions: Sequence[Submission], results: Sequence[LesionResult]
    ) -> PairedDraws:
        """The leaderboard's own samples of the cases or patients."""
        from rarescore.tasks.lesions.paired import paired_draws

        matches = [scoring.match_submission(self.truth, own, self.settings) for own in submissions]
        return paired_draws(matches, results)


TASK = LesionTask
