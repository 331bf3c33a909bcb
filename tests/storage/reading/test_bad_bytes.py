"""Whatever the bytes, reading ends with rows or with an InputError."""

import gzip
import io
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from margrave.errors import InputError
from tests.support.tables import HEADER, as_csv, people, read, write

CSV = as_csv([HEADER, *people(12)]).encode()
SAMPLES = {
    "csv": CSV,
    "semicolons": CSV.replace(b",", b";").replace(b".", b","),
    "gzip": gzip.compress(CSV, mtime=0),
    "libsvm": b"+1 1:0.5 3:1 # one\n-1 qid:2 2:-1e3\n+1\n-1 1:2 2:3 3:4\n",
    "parquet": pd.read_csv(io.BytesIO(CSV), parse_dates=["joined"]).to_parquet(),
}
PIECES = [
    *(bytes([byte]) for byte in b',;\t|" \r\n:#-./09e\0\xff'),
    b"",
    b"inf",
    b"nan",
    b"1e999",
    b"9" * 30,
    b"\xef\xbb\xbf",
]


def survives(content, trained, path):
    write(path, content)
    with suppress(InputError):
        assert np.isfinite(read(path, holdout=0.2).train["rows"].sum())
    with suppress(InputError):
        assert np.isfinite(trained.encode(path)[0]).all()


@pytest.mark.parametrize("sample", SAMPLES)
def test_damaged_files(sample, tmp_path):
    generator, trained = np.random.default_rng(0), read(write(tmp_path / "sound", SAMPLES[sample]))
    for _ in range(100):
        content = SAMPLES[sample]
        for at in generator.integers(len(content), size=generator.integers(1, 4)):
            piece = PIECES[generator.integers(len(PIECES))]
            cut = len(piece) if sample in ("gzip", "parquet") else generator.choice([0, 1, 1, 5, 40, 10_000])
            content = content[:at] + piece + content[at + cut :]
        survives(content, trained, tmp_path / "damaged")


def test_files_made_of_anything(tmp_path):
    trained = read(write(tmp_path / "sound", "x,label\n1,a\n2,b\n"))

    @settings(max_examples=200, deadline=None, derandomize=True, database=None)
    @given(
        st.lists(st.sampled_from([*PIECES, b"x", b"label", b"a", b"x,label\n"]), max_size=30).map(b"".join)
        | st.binary()
    )
    def check(content):
        survives(content, trained, tmp_path / "anything")

    check()
