import json
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

from margrave.errors import InputError
from margrave.storage import model_file
from tests.support.tables import HEADER, people, write

TABLE = pd.DataFrame(people(30), columns=HEADER)


@pytest.fixture(scope="module", params=["dense", "sparse"])
def content(request, cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    path = write(folder / "people.csv", [HEADER, *people(30)])
    options = ["--text", "age"] if request.param == "sparse" else []
    assert cli("train", path, "--probability", "-o", folder / "model", *options).exit_code == 0
    return (folder / "model").read_bytes()


def test_a_model_is_written_again_byte_for_byte(content):
    assert model_file.to_bytes(model_file.from_bytes(content)) == content


def test_every_cut_is_named(content):
    for size in [*range(0, len(content), 13), len(content) - 1]:
        with pytest.raises(InputError, match="cut short"):
            model_file.from_bytes(content[:size])


def test_every_changed_byte_is_noticed(content):
    generator = np.random.default_rng(0)
    for at in [*range(200), *generator.integers(len(content), size=1000)]:
        altered = bytearray(content)
        altered[at] ^= generator.integers(1, 256)
        with pytest.raises(InputError):
            model_file.from_bytes(bytes(altered))
    with pytest.raises(InputError, match="checksum"):
        model_file.from_bytes(content[:-1] + bytes([content[-1] ^ 1]))


def test_newer_formats_and_kinds_are_named(content):
    arrays = safetensors.numpy.load(content)
    with pytest.raises(InputError, match=r"newer format 2.*upgrade"):
        model_file.from_bytes(model_file.seal(arrays, version=2))
    arrays["model.json"] = np.frombuffer(arrays["model.json"].tobytes().replace(b'"svm"', b'"os"'), np.uint8)
    with pytest.raises(InputError, match="of the kind 'os'"):
        model_file.from_bytes(model_file.seal(arrays))


def test_a_huge_header_is_refused(content):
    with pytest.raises(InputError, match="header is larger than the limit"):
        model_file.from_bytes((2**40).to_bytes(8, "little") + content[8:])


def test_a_model_of_very_many_arrays_opens(content, tmp_path):
    """As one of a thousand bags has, or a forest of thousands of trees on a large table."""
    more = {f"unused.{number}": np.zeros(1) for number in range(20_000)}
    large = model_file.seal(safetensors.numpy.load(content) | more)
    assert int.from_bytes(large[:8], "little") > 2**20
    assert model_file.to_bytes(model_file.load(write(tmp_path / "model", large))) == content


def spoil(value, generator):
    """Change one thing in an array or in JSON."""
    if isinstance(value, np.ndarray):
        changed = value.copy()
        changed.reshape(-1)[:1] = np.array(generator.choice([-1, 0, 2**30])).astype(value.dtype)
        return [changed, value.reshape(-1)[1:], value[None], value.astype(np.float32), value.astype(np.int8)][
            generator.integers(5)
        ]
    if isinstance(value, dict | list) and value and generator.random() < 0.85:
        key = list(value if isinstance(value, dict) else range(len(value)))[generator.integers(len(value))]
        value[key] = spoil(value[key], generator)
        return value
    return [None, -1, 10**12, 0.5, "x", [], [[]], {}, True][generator.integers(9)]


def test_wrong_content_under_a_right_checksum_is_refused_or_harmless(content):
    generator = np.random.default_rng(0)
    for _ in range(600):
        arrays = safetensors.numpy.load(content)
        name = generator.choice([*sorted(arrays), *["encoding.json"] * 10])
        if name.endswith(".json"):
            text = json.dumps(spoil(json.loads(arrays[name].tobytes()), generator))
            arrays[name] = np.frombuffer(text.encode(), np.uint8)
        else:
            arrays[name] = spoil(arrays[name], generator)
        with suppress(InputError):
            assert model_file.from_bytes(model_file.seal(arrays)).predict(TABLE).shape == (30,)
