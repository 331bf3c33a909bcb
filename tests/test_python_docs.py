import re
from pathlib import Path

import margrave

PAGE = (Path(__file__).parents[1] / "docs/python.md").read_text()


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.S)), {})
    assert list(margrave.load("digits.margrave").classes_) == list(range(10))


def test_every_public_name_is_on_the_page():
    assert [name for name in margrave.__all__ if f"margrave.{name}" not in PAGE] == []
