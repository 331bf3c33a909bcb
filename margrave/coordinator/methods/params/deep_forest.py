"""The parameters of the deep forest."""

from dataclasses import dataclass

from margrave.coordinator.methods.params.base import (
    as_published,
    class_weight,
    finite,
    option,
    require,
    switch_rules,
    whole,
)

SWITCH = ("auto", "on", "off")


@dataclass(frozen=True)
class DeepForestParams:
    """A stage that is ``auto`` runs as published with ``as_published``, and otherwise only as far as it pays."""

    trees: int | None = option(None, "--trees", "The trees in each forest: 100, or 200 as published.", int)
    forests: int = option(4, "--forests", "The forests in each layer.", int)
    max_layers: int = option(8, "--max-layers", "The most layers of the cascade.", int)
    model_size: float = option(1024.0, "--model-size", "The most megabytes that a deep forest may take.", float)
    task_memory: float = option(1024.0, "--task-memory", "The megabytes of binned rows that one task may hold.", float)
    class_weight: str | None = class_weight()
    fs_nrs: str = option("auto", "--fs-nrs", "Select features by neighbourhood rough sets.", SWITCH)
    nrs_radius: float = option(0.15, "--nrs-radius", "delta: a neighbourhood's radius, as a share of the range.", float)
    nrs_share: float = option(0.8, "--nrs-share", "theta: the share of features kept where FS-NRS is on.", float)
    nrs_redundancy: float = option(10.0, "--nrs-redundancy", "eta: drop a feature that is more redundant.", float)
    s_rsee: str = option("auto", "--s-rsee", "Scan random sets and equal slices of the features.", SWITCH)
    scan_repeats: int = option(1, "--scan-repeats", "z: how often the scan is done.", int)
    scan_pieces: int = option(4, "--scan-pieces", "b: its random sets, and its slices.", int)
    scan_width: int | None = option(None, "--scan-width", "h: the features in a random set; half by default.", int)
    ffm_ii: str = option("auto", "--ffm-ii", "Drop the least important inputs after each layer.", SWITCH)
    as_published: bool = as_published()

    def __post_init__(self) -> None:
        rules = {
            "trees": (self.trees is None or whole(self.trees, 1, 10_000), "a whole number from 1 to 10,000"),
            "scan_width": (self.scan_width is None or whole(self.scan_width, 1), "a whole number from 1 up"),
            "class_weight": (self.class_weight in (None, "balanced"), "balanced, or left out"),
            "nrs_radius": (finite(self.nrs_radius) and 0 <= self.nrs_radius < 1, "from 0 to below 1"),
            "nrs_share": (finite(self.nrs_share) and 0 < self.nrs_share <= 1, "above 0 and at most 1"),
        }
        for name in ("forests", "max_layers", "scan_repeats", "scan_pieces"):
            rules[name] = whole(getattr(self, name), 1, 100), "a whole number from 1 to 100"
        for name in ("model_size", "task_memory", "nrs_redundancy"):
            rules[name] = finite(getattr(self, name)) and 0 < getattr(self, name) <= 1e12, "above 0 and at most 1e12"
        for name in ("fs_nrs", "s_rsee", "ffm_ii"):
            rules[name] = getattr(self, name) in SWITCH, "auto, on or off"
        require(rules | switch_rules(self), self)

    def idle(self) -> dict[str, str]:
        """The parameters that have no effect beside the others, and when."""
        idle = {} if self.switch("fs_nrs") == "on" else {"nrs_share": "without --fs-nrs on"}
        if self.fs_nrs == "off":
            idle |= dict.fromkeys(("nrs_radius", "nrs_redundancy"), "with --fs-nrs off")
        if self.s_rsee == "off":
            idle |= dict.fromkeys(("scan_repeats", "scan_pieces", "scan_width"), "with --s-rsee off")
        return idle

    @property
    def forest_trees(self) -> int:
        return int(self.trees or (200 if self.as_published else 100))

    def switch(self, stage: str) -> str:
        """Whether a stage is on, off, or to be tried."""
        return "on" if self.as_published and getattr(self, stage) == "auto" else getattr(self, stage)
