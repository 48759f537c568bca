"""Several floats as one value in numba, whose own vectorising pays only in loops longer than ours.

Nothing here checks an index. numba does not notice a change to this file: delete its cache after one.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import models, register_model

# Callers leave out an intrinsic's first argument, which numba's annotations do not say.
intrinsic: Any = extending.intrinsic


class _Lanes(types.Type):
    def __init__(self, count: int, dtype: Any = types.float32) -> None:
        super().__init__(f"{count} lanes of {dtype}")
        self.count, self.dtype = count, dtype


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(
            manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.count)
        )


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), vector.as_pointer())


def _spread(builder: Any, number: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, start: Any, count: Any) -> Any:
    """From a contiguous array of floats, as if it were flat. `count` must be a constant."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, signature, values, vector), align=4, typ=vector)

    return _Lanes(count.literal_value, array.dtype)(array, types.intp, count), emit


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, values[2].type), align=4)

    return types.none(array, types.intp, lanes), emit


@intrinsic(prefer_literal=True)
def filled(_: Any, number: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(builder, values[0], context.get_value_type(signature.return_type))

    return _Lanes(count.literal_value)(types.float32, count), emit


@intrinsic
def add_scaled(_: Any, total: Any, factor: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        product = builder.fmul(_spread(builder, values[1], values[2].type), values[2], flags=["contract"])
        return builder.fadd(values[0], product, flags=["contract"])

    return lanes(lanes, lanes.dtype, lanes), emit


@intrinsic
def multiply(_: Any, one: Any, other: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fmul(*values)

    return one(one, one), emit


@intrinsic
def maximum(_: Any, one: Any, other: Any) -> Any:
    """A NaN in `other` is passed on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values), *values)

    return one(one, one), emit
