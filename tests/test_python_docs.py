import re
from pathlib import Path

import margrave


def test_the_example_runs(tmp_path, monkeypatch):
    [example] = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs/python.md").read_text(), re.S)
    monkeypatch.chdir(tmp_path)
    exec(example, {})
    assert list(margrave.load("digits.margrave").classes_) == list(range(10))
