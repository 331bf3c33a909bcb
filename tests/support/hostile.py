"""A table whose file, columns and classes are named to run as code in a page or a spreadsheet."""

import csv

import numpy as np

SCRIPT = "<script>window.hacked=1</script>"
LINK = '<a href="//x">"\'&amp;</a>'
CLASSES = [SCRIPT, "=1+1", "<img src=x onerror=window.hacked=1>"]
COLUMNS = [SCRIPT, LINK, "@noise", "colour"]


def write_hostile(folder, rows=240):
    """The first two columns decide the class. With its folder, the file's name holds a whole script element."""
    path = folder / f"{SCRIPT}<script>.csv"
    path.parent.mkdir()
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 3))
    labels = np.where(x[:, 0] + random.normal(0, 0.2, rows) > 0.4, 0, 1 + (x[:, 1] > 0))
    with path.open("w", newline="") as file:
        lines = ([*row, random.choice(["red", "blue"]), CLASSES[own]] for row, own in zip(x, labels, strict=True))
        csv.writer(file).writerows([[*COLUMNS, "label"], *lines])
    return path
