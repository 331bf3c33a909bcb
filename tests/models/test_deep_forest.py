import numpy as np
import pytest
from scipy import sparse

from margrave.algorithms.forest.trees import LEAF
from margrave.algorithms.threads import use_threads
from margrave.coordinator.methods.deep_forest import program
from margrave.coordinator.methods.params.deep_forest import DeepForestParams
from margrave.coordinator.run import MemoryRun
from margrave.errors import InputError
from margrave.models.deep_forest import DeepForest
from tests.support.forests import each, walk
from tests.support.oracle import curved, dataset

X, Y = curved(300, classes=3)


@pytest.fixture(scope="module")
def model():
    return program(MemoryRun(0), dataset(X, Y), DeepForestParams(trees=6, forests=2, s_rsee="on", scan_pieces=1))[0]


def test_probabilities_are_those_of_a_walk_in_python(model):
    assert len(model.layers) > 1
    for row, found in zip(model.bins.apply(X[:20]).T.tolist(), model.probabilities(X[:20]), strict=True):
        for layer in model.layers:
            votes = [sum(walk(tree, row, 3)[1] for trees in forest for tree in each(trees)) for forest in layer]
            row += [int(count * (255 / own.sum()) + 0.5) for own in votes for count in own]
        assert found == pytest.approx(sum(votes) / np.sum(votes))


def test_a_row_gets_one_answer_in_any_batch_and_form(model):
    x = np.tile(X, (30, 1))
    expected = np.tile(model.probabilities(X), (30, 1))
    with use_threads(3):
        assert np.array_equal(model.probabilities(x), expected)
    assert np.array_equal(DeepForest.from_arrays(model.to_arrays()).probabilities(sparse.csr_array(x)), expected)
    assert np.array_equal(model.probabilities(x[:1]), expected[:1])
    assert model.probabilities(x[:0]).shape == (0, 3)


@pytest.mark.parametrize(
    ("name", "at", "value"),
    [
        ("cells_0", 0, 0),  # a split that leads to itself
        ("cells_0", 0, 10**6 << 32),
        ("cells_0", 0, 1 << 32 | 5 << 8),  # a column that a later layer adds
        ("cells_0", 0, LEAF | 3 << 8),
        ("cells_0", 0, LEAF | 10**6 << 32),
        ("starts_0", 1, 0),
        ("starts_0", -1, 10**6),
        ("bin_features", -1, 5),
        ("bin_features", 0, -1),
        ("bin_starts", 1, 300),
        ("bin_starts", -1, 10**6),
        ("bin_edges", 0, np.nan),
        ("layers", 1, 0),
        ("forests", -1, 99),
        ("shape", 1, 2),
    ],
)
def test_altered_arrays_are_refused(model, name, at, value):
    arrays = {own: array.copy() for own, array in model.to_arrays().items()}
    arrays[name][at] = value
    with pytest.raises(InputError, match="damaged"):
        DeepForest.from_arrays(arrays)


def test_a_missing_array_is_refused(model):
    for name in model.to_arrays():
        with pytest.raises(InputError, match="damaged"):
            DeepForest.from_arrays({own: array for own, array in model.to_arrays().items() if own != name})
