import math

import numpy as np
import pytest
import sqlalchemy as sa

from margrave.coordinator.run import MemoryRun
from margrave.errors import InputError, MargraveError
from margrave.settings import Settings
from margrave.storage import queries
from margrave.storage.site import Site
from margrave.storage.values import SUPPORT
from margrave.workers import toy
from tests.support.toy_jobs import running


def sums(run, sizes=(3, 4)):
    leaves = run.map("leaves", toy.count_to, [{"size": size} for size in sizes])
    step = run.scope("layer", 1)
    extra = step.keep("extra", {"x": np.array([100.0])})
    [total] = step.map("add", toy.add_up, [{"parts": [extra, *(leaf["numbers"] for leaf in leaves)]}])
    step.note("add", total=total.facts["total"])
    run.discard(leaves)
    draws = step.map("draw", toy.draw, [{}, {}]) + run.map("draw", toy.draw, [{}]) + run.map("none", toy.draw, [])
    return run.load(total["numbers"])["x"].item(), [draw.facts["number"] for draw in draws]


def select(site, query):
    return [tuple(row) for row in site.database.rows(sa.text(query))]


def test_a_replay_gives_what_memory_gives_and_runs_nothing(site):
    total, draws = expected = sums(MemoryRun(0))
    assert total == 116
    assert len({*draws, *sums(MemoryRun(1))[1]}) == 6
    with running(site) as run:
        assert sums(run) == expected
    with Site(Settings.from_environment()) as other, running(other, run.job.id) as again:
        assert sums(again) == expected
    assert select(site, "SELECT count(*), max(attempt) FROM tasks") == [(6, 1)]
    rounds = queries.list_rounds(site.database, run.job.id)
    assert [(row["path"], row["done"], row["facts"]) for row in rounds] == [
        ("leaves", 2, {}),
        ("layer-1/add", 1, {"total": 116}),
        ("layer-1/draw", 2, {}),
        ("draw", 1, {}),
        ("none", 0, {}),
    ]
    assert all(row["seconds"] >= 0 for row in rounds)
    assert len(site.blobs.list_below("jobs")) == 2, "the leaves are discarded"


def test_a_replay_with_other_inputs_stops_at_the_round(site):
    with running(site) as run:
        sums(run)
    with running(site, run.job.id) as again, pytest.raises(MargraveError, match="round leaves no longer"):
        sums(again, (3, 5))


def test_a_path_names_one_round(site):
    with running(site) as run, pytest.raises(ValueError, match="two rounds twice"):
        [run.map("twice", toy.nothing, [{}]) for _ in range(2)]


def test_values_that_json_lacks_survive(site):
    values = {"inf": -math.inf, "keys": {1: "a", "$blob": None}, "text": "'; --\0[b]ü", "big": 2**70, "zero": -0.0}
    with running(site) as run:
        [result] = run.map("echo", toy.echo, [{**values, "nested": [(np.float32(0.5), np.True_)]}], nan=math.nan)
    assert math.isnan(result.facts.pop("nan"))
    assert repr(result.facts) == repr({**values, "nested": [[0.5, True]]})


def test_support_sets_are_exact_in_sql_and_in_the_view(site):
    coefficients = [0.1, -32.0, 0.0, 1e-300, 1 / 3]
    entries = {"pair": [0, 0, 1, 4949, 2], "row_id": [7, 2**40, 0, 3, 3], "coefficient": coefficients}
    with running(site) as run:
        results = run.map("solve", toy.make_support, [entries, {name: [] for name in entries}])
    assert site.blobs.list_below("jobs") == []
    with Site(Settings.from_environment()) as other:
        full, empty = (other.load(result[SUPPORT]) for result in results)
    assert {name: array.tolist() for name, array in full.items()} == entries
    assert [(array.dtype, array.size) for array in empty.values()] == [(np.int32, 0), (np.int64, 0), (np.float64, 0)]
    rows = select(site, "SELECT job_id, path, pair, row_id, coefficient FROM support_sets")
    assert [row[:4] for row in rows] == [
        (run.job.id, "solve", *key) for key in zip(*[*entries.values()][:2], strict=True)
    ]
    assert [row[4] for row in rows] == pytest.approx(coefficients, rel=1e-15, abs=0)

    site.database.change(sa.text("UPDATE packs SET entries = replace(entries, '32', '33')"))
    with Site(Settings.from_environment()) as other, pytest.raises(MargraveError, match="was changed"):
        other.load(results[0][SUPPORT])


@pytest.mark.parametrize(("bad_input", "kind", "status"), [(True, InputError, 2), (False, ZeroDivisionError, 1)])
def test_a_failed_task_records_why_without_passwords(site, bad_input, kind, status):
    with running(site) as run, pytest.raises(kind):
        run.map("fail", toy.complain, [{"message": "no redis://:word@host\0"}], bad_input=bad_input)
    [(state, exit_status, error)] = select(site, "SELECT state, exit_status, error FROM tasks")
    assert (state, exit_status) == ("failed", status)
    assert error.endswith(r"no redis://:***@host\x00")
