"""Our methods beside simpler models, on one split: their scores and costs, and which to take."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from margrave.algorithms.intervals import Scores
from margrave.algorithms.rows import Array, Arrays, unpack_rows
from margrave.coordinator.methods import METHODS
from margrave.coordinator.methods.params.svm import SvmParams
from margrave.coordinator.run import MemoryRun
from margrave.errors import MargraveError, Unreachable, describe
from margrave.estimators.baselines import Fitted, baselines, small_sample
from margrave.storage.datasets import Prepared
from margrave.storage.site import Site
from margrave.storage.values import Dataset, Facts, Held
from margrave.wording import METRICS
from margrave.workers.chunks import join, take

_WARM_ROWS = 200


@dataclass(frozen=True)
class Entry:
    """One model's line in the table, and its predictions unless it failed."""

    record: Facts
    predicted: Array | None = None


class Comparison:
    """Holds the split in memory, and measures models on it one after another."""

    def __init__(self, site: Site, prepared: Prepared, seed: int) -> None:
        assert prepared.test
        self._data, self._seed, self._classes = prepared.train, seed, len(prepared.classes)
        self._whole = join(site.blobs.read(chunk, cache=False) for chunk in prepared.train.chunks)
        self._test: list[Arrays] = [site.blobs.read(chunk, cache=False) for chunk in prepared.test.chunks]
        whole = replace(self._data, chunks=[Held(self._whole)], chunk_rows=[self._data.rows])
        self._small: Dataset = small_sample(whole, _WARM_ROWS, seed)
        self._entries: list[Entry] = []

    def baselines(self, params: SvmParams) -> Mapping[str, Callable[[], Fitted]]:
        self.warm_up("svm", params)
        return baselines(self._data, self._whole, params, self._seed)

    def warm_up(self, method: str, params: Any) -> None:
        """Fit a few rows, so that a model's time is not that of loading its kernels."""
        with suppress(MargraveError):  # the real fit will say what is wrong
            METHODS[method].program(MemoryRun(self._seed, time_limit=2), self._small, params)

    def measure(self, name: str, simpler: bool, fit: Callable[[], Fitted]) -> Facts:
        """A model that cannot be fitted keeps its line, with the cause. Returns the line, which lacks the score."""
        record: Facts = {"model": name, "simpler": simpler}
        try:
            started = time.perf_counter()
            fitted = fit()
            record |= {"seconds": time.perf_counter() - started, "bytes": fitted.bytes, "note": fitted.note}
            fitted.predict(unpack_rows(take(self._test[0], slice(_WARM_ROWS))))
            started = time.perf_counter()
            predicted = np.concatenate([fitted.predict(unpack_rows(chunk)) for chunk in self._test])
            record["rows_per_second"] = len(predicted) / (time.perf_counter() - started)
        except Unreachable:
            raise
        except (MargraveError, ValueError, MemoryError) as error:
            self._entries.append(Entry(record | {"error": describe(error)}))
        else:
            self._entries.append(Entry(record, predicted))
        return self._entries[-1].record

    def report(self, metric: str) -> Facts:
        """``models``, best first, and the verdict on them."""
        truth = np.concatenate([chunk["label"] for chunk in self._test])
        scored = [entry for entry in self._entries if entry.predicted is not None]
        predictions = [entry.predicted for entry in self._entries if entry.predicted is not None]
        scores = Scores(truth, predictions, metric, self._classes, self._seed)
        records: list[Facts] = []
        for at, entry in enumerate(scored):
            score = scores.of(at)
            records.append(entry.record | {"score": score.value, "interval": [score.low, score.high]})
        ranking = sorted(range(len(records)), key=lambda at: (-records[at]["score"], records[at]["seconds"]))
        failed = [entry.record for entry in self._entries if entry.predicted is None]
        report = {"rows": self._data.rows, "test_rows": len(truth), "metric": metric}
        return report | {"models": [records[at] for at in ranking] + failed} | judge(records, ranking, scores, metric)


def judge(records: Sequence[Facts], ranking: Sequence[int], scores: Scores, metric: str) -> Facts:
    """A method wins only if it is clearly ahead of the best simpler model. Of those that are level, the quickest."""
    plain = next(at for at in ranking if records[at]["simpler"])
    methods = [at for at in ranking if not records[at]["simpler"]]
    simple = records[plain]["model"]
    if not methods:
        return {"winner": simple, "simpler_wins": True, "verdict": "None of Margrave's methods could be fitted."}

    def gap(first: int, second: int) -> str:
        lead = scores.lead(first, second)
        return f"{lead.value:.4f} in {METRICS[metric]} (95% interval {lead.low:.4f} to {lead.high:.4f})"

    best, name = methods[0], records[methods[0]]["model"]
    level = [at for at in methods if scores.lead(at, plain).low > 0 and scores.lead(best, at).low <= 0]
    winner = min(level, key=lambda at: records[at]["seconds"], default=plain)
    if level:
        verdict = (
            f"Take {records[winner]['model']}: it leads the best simpler model, {simple}, by {gap(winner, plain)}."
        )
        verdict += f" It is quicker to fit than {name}, and not clearly worse." if winner != best else ""
    elif records[plain]["score"] == records[best]["score"]:
        verdict = f"A simpler model wins: {simple} scores as high as the best of Margrave's methods, {name}."
    elif records[plain]["score"] > records[best]["score"]:
        verdict = f"A simpler model wins: {simple} leads the best of Margrave's methods, {name}, by {gap(plain, best)}."
    else:
        verdict = f"A simpler model will do: {name} leads {simple} by only {gap(best, plain)}, which may be chance."
    return {"winner": records[winner]["model"], "simpler_wins": not level, "verdict": verdict}
