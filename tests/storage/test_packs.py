import numpy as np
import pytest
import sqlalchemy as sa

from margrave.settings import Settings
from margrave.storage import details, schema
from margrave.storage.packs import COLUMNS
from margrave.storage.site import Site
from margrave.storage.values import CLASS_VECTORS, FEATURE_WEIGHTS, ROW_CHOICES, SWARM
from margrave.workers import toy
from tests.support.toy_jobs import running

SWARM_ROW = dict(zip(COLUMNS[SWARM], [3, 0.5, None, 0.25, 0.75, 0.125, 900, 1, 2, 3, 4, 5, 6], strict=True))
CASES = {
    ROW_CHOICES: ("row_choices", {"row_id": [2**40, 1], "kept": [True, False]}, [(1, 0), (2**40, 1)]),
    FEATURE_WEIGHTS: ("feature_weights", {"feature": [7], "weight": [-0.5], "kept": [True]}, [(7, -0.5, 1)]),
    SWARM: (
        "swarms",
        {name: [np.nan if value is None else value] for name, value in SWARM_ROW.items()},
        [tuple(SWARM_ROW.values())],
    ),
    CLASS_VECTORS: (
        "class_vectors",
        {"row_id": [2**33, 4], "forest": [5], "shares": [[[64, 192]], [[0, 0]]]},
        [(4, 5, 0, None), (4, 5, 1, None), (2**33, 5, 0, 0.25), (2**33, 5, 1, 0.75)],
    ),
}


@pytest.mark.parametrize("in_pieces", [False, True])
@pytest.mark.parametrize("part", CASES)
def test_a_part_comes_back_from_sql_and_its_view_shows_it(site, part, in_pieces, monkeypatch):
    if in_pieces:
        monkeypatch.setattr("margrave.storage.packs.PIECE_NUMBERS", 1)
    view, arrays, rows = CASES[part]
    with running(site) as run:
        [result] = run.map("make", toy.make_part, [{"arrays": arrays}], part=part)
    with Site(Settings.from_environment()) as other:
        loaded = other.load(result[part])
    np.testing.assert_equal({name: array.tolist() for name, array in loaded.items()}, arrays)
    assert {name: array.dtype for name, array in loaded.items()} == COLUMNS[part]
    shown = site.database.rows(sa.text(f"SELECT * FROM {view} ORDER BY 5, 6, {4 + len(rows[0])}"))
    assert [tuple(row) for row in shown] == [(run.job.id, 1, "make", 0, *row) for row in rows]
    assert len(site.database.rows(schema.packs.select())) == (len(next(iter(arrays.values()))) if in_pieces else 1)
    assert len(details.list_parts(site.database, run.job.id, part)) == 1
