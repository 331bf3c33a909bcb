"""``margrave.train``: the command of that name, as a function."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from margrave.coordinator import training
from margrave.coordinator.methods import METHODS
from margrave.errors import InputError
from margrave.estimators.base import warn_unless_converged
from margrave.estimators.cluster import connected, see_through
from margrave.models.model import Model
from margrave.settings import PLACEMENTS, Settings
from margrave.storage import model_file
from margrave.storage.files import check_output
from margrave.storage.spec import DataSpec, ReadOptions
from margrave.storage.values import Facts

Path = str | os.PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class Trained(Model):
    """A model, with what its job reported."""

    report: Facts = field(default_factory=dict)
    """What `margrave train --json` prints, and under ``notes`` how the files were read."""

    def save(self, path: Path) -> None:
        model_file.save(self, path)


def train(
    data: Path | Sequence[Path],
    label: str | int | None = None,
    *,
    method: str = "svm",
    probability: bool = False,
    time_limit: float | None = None,
    placement: str | None = None,
    output: Path | None = None,
    cluster: Settings | bool = True,
    **options: Any,
) -> Trained:
    """Train on files as a job, in this process or, if the settings name a broker, on the workers.

    ``options`` are those of `margrave train`: on the files, such as ``holdout`` and ``scale``, and the method's own.
    """
    if not isinstance(data, str | os.PathLike | list | tuple):
        raise InputError(f"train reads files, and got a {type(data).__name__}; for a table in memory, use an estimator")
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    if placement not in (None, *PLACEMENTS):
        raise InputError(f"placement must be one of {', '.join(PLACEMENTS)}, not {placement!r}")
    options = {name: value.item() if isinstance(value, np.generic) else value for name, value in options.items()}
    given = {"paths": data, "label": None if label is None else str(label), "reading": _take(ReadOptions, options)}
    spec, params = _take(DataSpec, options, **given).absolute(), _take(METHODS[method].params, options)
    if options:
        raise InputError(f"the method {method} has no option {', '.join(options)}")
    if output is not None:
        check_output(output, [*spec.paths, *spec.test])

    notes: list[str] = []
    with connected(cluster) as holder:
        job = {"probability": bool(probability), "time_limit": time_limit, "placement": placement}
        job_id = training.submit(holder.site, spec, method, params, holder=holder.name, tell=notes.append, **job)
        model, status = see_through(holder, job_id)
    trained = Trained(model.encoding, model.predictor, model.calibration, model.about, status | {"notes": notes})
    if output is not None:
        trained.save(output)
    warn_unless_converged(status)
    return trained


def _take(kind: type[Any], options: dict[str, Any], **given: Any) -> Any:
    names = ({own.name for own in fields(kind)} - given.keys()) & options.keys()
    return kind(**given, **{name: options.pop(name) for name in names})
