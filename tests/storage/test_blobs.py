from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from margrave.errors import InputError, MargraveError, Unreachable
from margrave.storage.blobs import BlobRef, Blobs
from margrave.storage.stores import open_store

ARRAYS = {
    "flags": np.array([True, False, True]),
    "strided": np.arange(24.0).reshape(4, 6)[:, ::2],
    "fortran": np.asfortranarray(np.arange(6, dtype=np.float32).reshape(2, 3)),
    "read_only": np.frombuffer(b"abcde", np.uint8),
    "empty": np.zeros((0, 3), np.int32),
    "scalar": np.array(-(2**62)),
}


@pytest.fixture(params=["folder", "s3"])
def url(request, tmp_path):
    return str(tmp_path) if request.param == "folder" else request.getfixturevalue("s3_url")


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(found[name], array, strict=True)


def test_each_part_comes_back_alone_and_ready_for_numba(url):
    writer = Blobs(url)
    refs = writer.write("a/b", {"odd": {"x": np.arange(3, dtype=np.int8)}, "all": ARRAYS, "none": {}})
    for blobs in writer, Blobs(url):
        arrays = blobs.read(BlobRef.from_json(refs["all"].to_json()))
        assert_same(arrays, ARRAYS)
        assert all(array.flags.carray for array in arrays.values())
        assert blobs.read(refs["none"]) == {}


def test_a_part_is_a_safetensors_file(tmp_path):
    ref = Blobs(tmp_path).write("b", {"first": {"x": np.ones(3)}, "second": ARRAYS})["second"]
    content = (tmp_path / "b").read_bytes()[ref.offset :]
    assert_same(safetensors.numpy.load(content), ARRAYS)


@pytest.mark.parametrize("spoil", [lambda content: content[:-1], lambda content: content[:-1] + b"!"])
def test_damage_is_named(url, spoil):
    blobs, store = Blobs(url, cache_mb=0), open_store(url)
    ref = blobs.write("a/b", {"part": {"x": np.ones(9)}})["part"]
    store.put("a/b", [memoryview(spoil(store.get("a/b", 0, ref.size).tobytes()))])
    with pytest.raises(MargraveError, match=r"a/b .* is damaged"):
        blobs.read(ref)


def test_deleting_spares_a_neighbour_with_a_longer_name(url):
    blobs = Blobs(url)
    refs = {key: blobs.write(key, {"part": {"x": np.ones(2)}})["part"] for key in ("t/a/1", "t/a/2", "t/ab/1", "t/c")}
    blobs.delete_below("t/a")
    blobs.delete_below("t/never")
    blobs.delete(["t/c", "t/never"])
    assert [entry[:2] for entry in blobs.list_below("t")] == [("t/ab/1", refs["t/ab/1"].size)]
    for key in "t/a/1", "t/c":
        with pytest.raises(MargraveError, match=f"{key} is missing"):
            blobs.read(refs[key])


def test_a_bucket_that_was_never_written_to_is_empty(s3_url):
    assert Blobs("s3://untouched").list_below("jobs") == []


def test_the_cache_keeps_the_most_recently_used_within_its_bound(tmp_path):
    blobs = Blobs(tmp_path, cache_mb=2.5)
    write = lambda key, megabytes=1: blobs.write(key, {"part": {"x": np.ones(megabytes * 2**17)}})["part"]  # noqa: E731
    first, second = write("first"), write("second")
    blobs.read(first)
    third, large = write("third"), write("large", 3)
    assert [blobs.cache.get(ref) is not None for ref in (first, second, third, large)] == [True, False, True, False]


def test_a_small_view_does_not_keep_its_large_base(tmp_path):
    blobs, base = Blobs(tmp_path), np.ones(10_000)
    assert not np.shares_memory(blobs.read(blobs.write("b", {"part": {"x": base[:5]}})["part"])["x"], base)


def test_a_failed_write_leaves_the_old_blob_and_no_draft(tmp_path, monkeypatch):
    blobs = Blobs(tmp_path, cache_mb=0)
    ref = blobs.write("b", {"part": {"x": np.ones(2)}})["part"]
    monkeypatch.setattr("os.fsync", lambda _: Path("/dev/full").write_text("x"))
    with pytest.raises(MargraveError, match="No space left") as caught:
        blobs.write("b", {"part": {"x": np.zeros(2)}})
    assert not isinstance(caught.value, Unreachable)
    assert [path.name for path in tmp_path.iterdir()] == ["b"]
    assert blobs.read(ref)["x"].tolist() == [1, 1]


def test_a_blob_that_ends_before_the_part_is_damaged(url):
    blobs = Blobs(url, cache_mb=0)
    ref = blobs.write("b", {"first": {"x": np.ones(9)}, "second": {"x": np.ones(9)}})["second"]
    open_store(url).put("b", [memoryview(b"short")])
    with pytest.raises(MargraveError, match="is damaged"):
        blobs.read(ref)


@pytest.mark.parametrize(
    "address", ["nonsense://bucket", "memory://bucket", "s3://key:hush@bucket", "s3://", "s3://b/[a]"]
)
def test_an_unusable_storage_is_refused(address):
    with pytest.raises(InputError, match="MARGRAVE_STORAGE_URL") as caught:
        Blobs(address)
    assert "hush" not in str(caught.value)
