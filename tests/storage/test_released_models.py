"""Model files that releases wrote still give their answers. They stand for users' files: never write them again."""

import json
from pathlib import Path

import numpy as np
import pytest

import margrave
from margrave.models.predictors import KINDS, kind_of
from tests.support.released import RELEASED, answers

FILES = sorted(RELEASED.glob("*/*.safetensors"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_model_gives_the_same_answers(path):
    recorded = json.loads(path.with_name("answers.json").read_text())
    said, expected = answers(margrave.load(path), recorded["rows"]), recorded["models"][path.name]
    assert said.pop("predict") == expected.pop("predict")
    for name, values in expected.items():
        np.testing.assert_allclose(said[name], values, atol=1e-4)


def test_every_kind_of_predictor_has_a_file():
    assert {kind_of(margrave.load(path).predictor) for path in FILES} == set(KINDS)


def test_a_file_of_the_first_release_still_opens():
    model = margrave.load(Path(__file__).with_name("format-1.safetensors"))
    rows = [["30", "1.62", "Paris", "2020-05-01", "900"], ["", "1.85", "ZÜRICH", "2021-01-31", "7000"]]
    assert model.predict(rows).tolist() == ["no", "yes"]
    np.testing.assert_allclose(model.predict_proba(rows)[:, 1], [0.10163, 0.89353], atol=1e-4)
