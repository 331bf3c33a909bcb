"""The repair for a stage that drops rows: check them all, and take back those that break the margin."""

from margrave.coordinator.methods.params.svm import SvmParams
from margrave.coordinator.run import Run
from margrave.coordinator.stages.cascading import Cascade
from margrave.models.svm import Svm
from margrave.storage.values import Dataset, Facts


def fit_and_take_back(run: Run, kept: Dataset, whole: Dataset, params: SvmParams) -> tuple[Svm, Facts]:
    """The optimum of ``whole``, starting from that of the rows ``kept``. The facts count the rows ``taken_back``."""
    cascade = Cascade(run, whole, params)
    with run.timed() as timed:
        cascade.solve(run.scope("pass", 1), "solve", [kept.chunks or whole.chunks])
        cascade.feed_back(whole.chunks, timed)
    return cascade.conclude(timed)
