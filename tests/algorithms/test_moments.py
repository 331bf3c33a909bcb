import numpy as np
import pytest
from scipy import sparse

from margrave.algorithms.moments import Moments


@pytest.mark.parametrize(
    "forms", [(np.array, np.array), (sparse.csr_array, sparse.csr_array), (np.array, sparse.csr_array)]
)
def test_blocks_add_up_to_numpys_moments(forms):
    generator = np.random.default_rng(0)
    x = generator.normal(size=(300, 6)) * (generator.random((300, 6)) < [1, 1, 0.5, 0.1, 0.1, 0]) + [1e9, 0, 0, 0, 0, 0]
    x[generator.random(x.shape) < 0.05] = np.nan
    moments = Moments.empty(np.arange(6))
    for number, block in enumerate(np.split(x, [1, 1, 40, 200])):
        moments.add(Moments.of(forms[number % 2](block)))
    moments.add_zeros(300)
    np.testing.assert_allclose(moments.mean, np.nanmean(x, 0), rtol=1e-12)
    np.testing.assert_allclose(moments.squares / moments.count, np.nanvar(x, 0), rtol=1e-6)
    np.testing.assert_array_equal([moments.low, moments.high], [np.nanmin(x, 0), np.nanmax(x, 0)])
    np.testing.assert_array_equal([moments.missing, moments.nonzero], [np.isnan(x).sum(0), (np.abs(x) > 0).sum(0)])
