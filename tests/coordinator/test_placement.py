from margrave.coordinator.placement import Placement
from margrave.storage.blobs import BlobRef


def test_the_worker_with_the_most_bytes_is_preferred():
    small, other, large, unknown = (BlobRef(f"blob-{size}", 0, size, "") for size in (10, 11, 15, 99))
    placement = Placement()
    placement.learn("a", [small, {"x": other}])
    placement.learn("b", [large])
    assert placement.holder({"x": small, "y": large, "z": unknown}) == "b"
    assert placement.holder({"x": [small, [other]], "y": large}) == "a"
    placement.forget([large])
    assert placement.holder({"y": large, "size": 3}) is None
