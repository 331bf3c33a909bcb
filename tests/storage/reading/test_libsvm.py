import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from margrave.errors import InputError
from tests.support.tables import read, write


@pytest.mark.parametrize("zero_based", [True, False])
def test_reads_what_scikit_learn_writes_and_keeps_it_sparse(zero_based, tmp_path):
    x = sparse.random_array((200, 40), density=0.1, rng=0, format="csr")
    labels = np.arange(200) % 3
    path = tmp_path / "rows"
    dump_svmlight_file(x, labels, str(path), zero_based=zero_based, comment="made: today", query_id=labels)
    found = read(path, scale="none")
    assert sparse.issparse(found.train["rows"])
    np.testing.assert_allclose(found.x, x.toarray(), rtol=1e-15)
    assert found.labels == [str(label) for label in labels]


def test_comments_queries_index_zero_and_bare_labels(tmp_path):
    text = "# rows\n+1 qid:3 2:0.5 0:1 # first\r\n\n-1\n-1\t1:-2e1  \n1.0 2:3"
    found = read(write(tmp_path / "rows", text), scale="none")
    assert found.x.tolist() == [[1, 0, 0.5], [0, 0, 0], [0, -20, 0], [0, 0, 3]]
    assert found.labels == ["+1", "-1", "-1", "+1"]


def test_no_feature_shifts_in_a_file_with_other_indices(tmp_path):
    trained = read(write(tmp_path / "train", "1 1:1 2:2\n0 2:1 4:4\n"), scale="none")
    assert trained.encode(write(tmp_path / "inner", "1 2:7 3:8\n"))[0].tolist() == [[0, 7, 8, 0]]
    x, notes = trained.encode(write(tmp_path / "outer", "1 0:9 1:5 9:9\n4:6\n"))
    assert x.tolist() == [[5, 0, 0, 0], [0, 0, 0, 6]]
    assert "Ignored 2 values" in notes
    assert trained.encode(write(tmp_path / "bare", "1\n0\n"))[0].tolist() == [[0] * 4] * 2


def test_scaling_keeps_zeros_but_centres_a_column_that_has_none(tmp_path):
    x = sparse.random_array((300, 30), density=0.05, rng=1).toarray()
    x[:, 4] = 1e9 + np.arange(300) / 8
    x[:, 7] = x[:, 7] > 0
    dump_svmlight_file(x, np.arange(300) % 2, str(tmp_path / "rows"))
    expected = x / x.std(0)
    expected[:, 4], expected[:, 7] = (x[:, 4] - x[:, 4].mean()) / x[:, 4].std(), x[:, 7]
    found = read(tmp_path / "rows")
    np.testing.assert_allclose(found.x, expected, rtol=1e-7, atol=1e-7)
    assert found.train["rows"].nnz == np.count_nonzero(x)
    assert found.prepared.train.variance == pytest.approx(expected.var())


def test_memory_does_not_depend_on_the_highest_index(tmp_path):
    path = write(tmp_path / "wide", "".join(f"{row % 2} {row + 1}:2 60000000:{row}\n" for row in range(500)))
    tracemalloc.start()
    try:
        found = read(path)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
    assert found.train["rows"].shape == (500, 60_000_000)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 3:x", "'3:x' is not index:value"),
        ("1 3", "'3' is not index:value"),
        ("1 -3:1", "'-3:1' is not index:value"),
        ("1 99999999999999999999:1", "limit of 67,108,864"),
        ("1 3:", "'3:' has no value"),
        ("1 3:1,234", "does not have the decimal mark"),
        ("1 3:inf", "infinite"),
        ("1 3:1 2:1 3:2", "an index occurs twice"),
    ],
)
def test_a_bad_line_is_named(line, message, tmp_path):
    with pytest.raises(InputError, match=f"rows, line 5: .*{message}"):
        read(write(tmp_path / "rows", f"0 1:1\n\n1 2:1\n0 1:3\n{line}\n"))


def test_a_model_of_named_columns_refuses_libsvm(tmp_path):
    trained = read(write(tmp_path / "train.csv", "a,b,label\n1,2,0\n2,1,1\n"))
    with pytest.raises(InputError, match="the model was not trained on one"):
        trained.encode(write(tmp_path / "rows", "0 1:1 2:2\n"))
