"""The parameters of GIESVM-MR."""

from dataclasses import dataclass

from margrave.coordinator.methods.params.base import as_published, finite, option, require, whole
from margrave.coordinator.methods.params.svm import SvmParams


def margin(text: str) -> float | str:
    return text if text in ("auto", "off") else float(text)


@dataclass(frozen=True)
class GiesvmParams(SvmParams):
    as_published: bool = as_published()
    noise_margin: float | str = option(
        "auto", "--noise-margin", "Drop a suspect row if y f(x) is below minus this: a number, auto or off.", margin
    )
    noise_neighbours: int = option(10, "--noise-neighbours", "The rows whose class centres judge a row.", int)
    granule_rows: int = option(4, "--granule-rows", "A cell of mixed classes is halved while it has more rows.", int)
    bags: int | None = option(None, "--bags", "The SVMs that vote; else 1 or 9 by validation, or 5 as published.", int)

    def __post_init__(self) -> None:
        super().__post_init__()
        number = finite(self.noise_margin) and float(self.noise_margin) >= 0
        rules = {
            "noise_margin": (self.noise_margin in ("auto", "off") or number, "auto, off or a number from 0 up"),
            "noise_neighbours": (whole(self.noise_neighbours, 2, 200), "a whole number from 2 to 200"),
            "granule_rows": (whole(self.granule_rows, 2, 10**9), "a whole number from 2 to a billion"),
            "bags": (self.bags is None or whole(self.bags, 1, 1000), "a whole number from 1 to 1,000"),
        }
        require(rules, self)
        if self.as_published:
            require({"noise_margin": (not number, "auto or off as published, where NC has no margin")}, self)

    def idle(self) -> dict[str, str]:
        if self.as_published or self.noise_margin == "off":
            return super().idle() | {"noise_neighbours": "with --as-published or --noise-margin off"}
        return super().idle()
