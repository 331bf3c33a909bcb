"""The innermost step of a matrix product: a few rows times a panel of columns, with all sums held in registers.

BLAS does the same, but picks its code by the processor's name. Virtual machines often hide that, and it then uses half
of their registers' width. This is compiled for the features that the processor reports.
"""

from typing import Any

import numba
from numba import types
from numba.core import cgutils, codegen
from numba.extending import intrinsic

from margrave.algorithms.simd import FUSE, Vector, broadcast

_FEATURES = codegen.get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
ROWS, VECTORS = (6, 2) if "+avx512f" in _FEATURES else (3, 1)
"""The sums take three quarters of the registers. The result does not depend on this shape."""


@intrinsic(prefer_literal=True)
def add_products(typing: Any, out: Any, rows: Any, panel: Any, vectors: Any) -> Any:
    """``out += rows @ panel``, for the first ``ROWS`` rows and the first ``vectors``, a constant, of the columns.

    The three are matrices of one type whose rows are contiguous.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector, kinds = Vector(out.dtype), {"out": out, "rows": rows, "panel": panel}
        arrays = {
            name: context.make_array(kind)(context, builder, value)
            for (name, kind), value in zip(kinds.items(), values, strict=False)
        }

        def cell(name: str, row: Any, column: Any) -> Any:
            row, column = (cgutils.intp_t(at) if isinstance(at, int) else at for at in (row, column))
            start = builder.mul(row, builder.extract_value(arrays[name].strides, 0))
            return builder.gep(cgutils.pointer_add(builder, arrays[name].data, start), [column])

        def lanes_at(name: str, row: Any, number: int) -> Any:
            return builder.bitcast(cell(name, row, number * vector.count), zero.type.as_pointer())

        zero, across = context.get_value_type(vector)(None), range(vectors.literal_value)
        sums = [[cgutils.alloca_once_value(builder, zero) for _ in across] for _ in range(ROWS)]
        with cgutils.for_range(builder, builder.extract_value(arrays["panel"].shape, 0)) as loop:
            factors = [builder.load(lanes_at("panel", loop.index, number), align=4) for number in across]
            for row, own in enumerate(sums):
                value = broadcast(builder, builder.load(cell("rows", row, loop.index)), vector.count)
                for total, factor in zip(own, factors, strict=True):
                    term = builder.fmul(value, factor, flags=FUSE)
                    builder.store(builder.fadd(builder.load(total), term, flags=FUSE), total)
        for row, own in enumerate(sums):
            for number, total in enumerate(own):
                where = lanes_at("out", row, number)
                builder.store(builder.fadd(builder.load(where, align=4), builder.load(total)), where, align=4)

    return (types.void(out, rows, panel, vectors), emit) if isinstance(vectors, types.IntegerLiteral) else None
