"""The parameters of RBFO-PSVM."""

from dataclasses import dataclass

from margrave.coordinator.methods.params.base import as_published, finite, option, require, whole
from margrave.coordinator.methods.params.svm import SELECT, TUNE, SvmParams


@dataclass(frozen=True)
class RbfoPsvmParams(SvmParams):
    """The loop sizes are those of ``as_published``. The default search is sized by ``tune_fits``."""

    tune: bool = option(True, *TUNE)
    select_features: bool = option(True, *SELECT)
    as_published: bool = as_published()
    bacteria: int = option(8, "--bacteria", "The size of the published swarm.", int)
    chemotaxis_steps: int = option(4, "--chemotaxis-steps", "N_c: the published swarm's moves between fits.", int)
    reproductions: int = option(3, "--reproductions", "N_re: its generations between dispersals.", int)
    dispersals: int = option(2, "--dispersals", "N_ed: its turns of the outer loop.", int)
    kcs_marks: int = option(3, "--kcs-marks", "g: drop a row that this many fits had no use for.", int)
    kcs_radius: float | None = option(None, "--kcs-radius", "r: keep rows this near a support vector.", float)
    fusion_blocks: int = option(4, "--fusion-blocks", "The blocks of the cross-fusion cascade.", int)
    fusion_settled: int = option(10, "--fusion-settled", "e: stop when fewer support vectors change.", int)

    def __post_init__(self) -> None:
        super().__post_init__()
        counts = ("chemotaxis_steps", "reproductions", "dispersals", "kcs_marks")
        radius = self.kcs_radius
        rules = {name: (whole(getattr(self, name), 1, 10_000), "a whole number from 1 to 10,000") for name in counts}
        rules |= {
            "bacteria": (whole(self.bacteria, 2, 10_000), "a whole number from 2 to 10,000"),
            "kcs_radius": (radius is None or (finite(radius) and radius >= 0), "a finite number from 0 up"),
            "fusion_blocks": (whole(self.fusion_blocks, 2, 256), "a whole number from 2 to 256"),
            "fusion_settled": (whole(self.fusion_settled, 0), "a whole number from 0 up"),
        }
        require(rules, self)

    def idle(self) -> dict[str, str]:
        loops = ("bacteria", "chemotaxis_steps", "reproductions", "dispersals")
        if not self.tune:
            return super().idle() | dict.fromkeys((*loops, "kcs_marks", "kcs_radius"), "with --no-tune")
        if self.as_published:
            return super().idle() | dict.fromkeys(("C", "gamma", "tune_fits"), "on the published search")
        return super().idle() | dict.fromkeys(loops, "without --as-published")
