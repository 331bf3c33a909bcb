"""The small tables that scikit-learn ships, read from its files, since importing it takes longer than the fit."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from margrave.errors import InputError
from margrave.models.encoding.cells import shown
from margrave.models.encoding.names import Header
from margrave.storage.reading.table import Batch, Table
from margrave.storage.spec import EXAMPLE

_WINE = (
    "alcohol malic_acid ash alcalinity_of_ash magnesium total_phenols flavanoids nonflavanoid_phenols "
    "proanthocyanins color_intensity hue od280/od315_of_diluted_wines proline"
)
_NUCLEI = "radius,texture,perimeter,area,smoothness,compactness,concavity,concave points,symmetry,fractal dimension"
EXAMPLES = {
    "digits": ("digits.csv.gz", [f"pixel_{row}_{column}" for row in range(8) for column in range(8)]),
    "iris": ("iris.csv", [f"{part} {side} (cm)" for part in ("sepal", "petal") for side in ("length", "width")]),
    "wine": ("wine_data.csv", _WINE.split()),
    "breast_cancer": (
        "breast_cancer.csv",
        [form.format(name) for form in ("mean {}", "{} error", "worst {}") for name in _NUCLEI.split(",")],
    ),
}


class Example(Table):
    form = "shipped with scikit-learn"

    def __init__(self, name: str) -> None:
        example = name.removeprefix(EXAMPLE).replace("-", "_")
        if example not in EXAMPLES:
            raise InputError(f"there is no {shown(name)}. The examples are {', '.join(EXAMPLES)}")
        self._file, features = EXAMPLES[example]
        self.name, self.header = name, Header.of([*features, "label"])

    def batches(self, positions: Sequence[int]) -> Iterator[Batch]:
        package = find_spec("sklearn")
        assert package and package.origin
        path = Path(package.origin).parent / "datasets" / "data" / self._file
        # The uncompressed files start with a line of the table's size and the names of its classes.
        classes = path.read_text("utf-8").splitlines()[0].split(",")[2:] if path.suffix == ".csv" else []
        options = pyarrow.csv.ReadOptions(skip_rows=int(bool(classes)), autogenerate_column_names=True)
        columns = [column.combine_chunks() for column in pyarrow.csv.read_csv(path, options).columns]
        if classes:
            columns[-1] = pa.array(classes).take(columns[-1])
        cells = {position: columns[position] for position in positions}
        yield Batch(cells, len(columns[0]), lambda row: f"{self.name}, row {row + 1}")
