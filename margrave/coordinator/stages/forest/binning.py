"""From chunks to tables of one-byte bins, each small enough for a task."""

import math
from dataclasses import dataclass

from margrave.coordinator.methods.params.deep_forest import DeepForestParams
from margrave.coordinator.run import Run
from margrave.storage.values import Dataset, Stored
from margrave.workers.forest.tables import bin_chunk, find_edges, join_table, sample_rows

MEGABYTE = 10**6
ROW_BYTES = 64
"""What a task holds for each row beside its bins."""
FEWEST_ROWS = 100
"""No budget makes tables smaller than this."""


@dataclass(frozen=True)
class Tables:
    """The training rows, dealt at random into tables with the same columns. Within the budget, there is one."""

    parts: list[Stored]
    rows: list[int]
    width: int
    classes: int


def bin_rows(run: Run, data: Dataset, params: DeepForestParams, choices: list[str]) -> tuple[Stored, Tables]:
    """The bins, and the tables."""
    chunks, budget = [{"chunk": chunk} for chunk in data.chunks], params.task_memory * MEGABYTE
    samples = run.map("sample", sample_rows, chunks, rows=data.rows, seed=run.seed)
    rows = sum(sample.facts["rows"] for sample in samples)
    most_sparse = min(max(int(budget / 4 / rows), 1024), 30_000)
    call = {"samples": [sample["sample"] for sample in samples], "most_sparse": most_sparse}
    [bins] = run.map("edges", find_edges, [call])
    run.discard(samples)
    columns, varying = bins.facts["columns"], bins.facts["varying"]
    if columns < varying:
        choices.append(f"Of {varying:,} sparse features, the {columns:,} that are most often filled are used.")

    scans = 2 * params.scan_repeats * params.scan_pieces * (params.switch("s_rsee") != "off")
    widest = columns + data.classes * (scans + params.forests * params.max_layers)
    # The task that adds a layer's class vectors holds the table twice.
    groups = max(1, min(math.ceil(rows * (2 * widest + ROW_BYTES) / budget), rows // FEWEST_ROWS))
    if groups > 1:
        choices.append(f"To stay within the task memory, each sub-forest grows on one of {groups} samples of the rows.")

    present = sum(weight > 0 for weight in data.class_weights)
    totals = [present * weight if params.class_weight else sum(data.class_weights) for weight in data.class_weights]
    factors = [float(rows / total) if total else 0.0 for total in totals]
    binned = run.map("bin", bin_chunk, chunks, bins=bins["bins"], factors=factors, groups=groups, seed=run.seed)
    calls = [{"pieces": [chunk[str(group)] for chunk in binned]} for group in range(groups)]
    tables = run.map("tables", join_table, calls)
    run.discard(binned)
    return bins, Tables(tables, [table.facts["rows"] for table in tables], columns, data.classes)
