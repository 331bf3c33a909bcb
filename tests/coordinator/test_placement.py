from margrave.coordinator.placement import Placement
from margrave.storage.blobs import BlobRef


def test_a_worker_is_preferred_if_it_holds_most_of_large_inputs():
    tiny, small, other, large, unknown = (BlobRef("blob", 0, size * 2**10, "") for size in (1, 500, 501, 2000, 9000))
    placement = Placement()
    placement.learn("a", [tiny, small, {"x": other}])
    placement.learn("b", [large])
    assert placement.holder({"x": small, "y": large}) == "b"
    assert placement.holder({"x": [small, [other]], "size": 3}) == "a"
    for inputs in [tiny], [small, other, large], [large, unknown], []:
        assert placement.holder({"x": inputs}) is None
    placement.forget([large])
    assert placement.holder({"y": large}) is None
