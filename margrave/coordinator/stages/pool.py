"""The sample on which a stage tries its settings."""

from margrave.coordinator.run import Run
from margrave.coordinator.stages.sampling import draw
from margrave.storage.values import Dataset, Stored
from margrave.workers.trials import queue_rows, weigh_chunk

MOST_BYTES = 2**27
LEAST_ROWS = 20
"""With fewer, held rows can tell nothing."""


def draw_pool(run: Run, data: Dataset, rows: int) -> Stored:
    """About ``rows`` rows, or as many as fit in ``MOST_BYTES``: the part ``pool`` and the fact ``rows``."""
    rows = min(rows, data.rows)
    if 12 * rows * data.features > MOST_BYTES:
        sizes = run.map("size", weigh_chunk, [{"chunk": chunk} for chunk in data.chunks])
        rows = min(rows, MOST_BYTES * data.rows // sum(size.facts["bytes"] for size in sizes) + 1)
    [sample] = draw(run, "sample", data, [rows])
    [pool] = run.map("pool", queue_rows, [{"sample": sample["chunk"]}])
    run.discard([sample])
    return pool
