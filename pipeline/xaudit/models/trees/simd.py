"""Vector instructions for kernels, which numba does not offer by itself.

A vector is 64 integers, which have `&`, `|` and `~`, or 64 floats, which have `+` and `*`. Each of
its places is a lane. A loop over the lanes would compile more slowly, and to slower code.

Each intrinsic here is called by numba with its arguments' types, after a typing context that none
needs. It returns its signature, and a function that emits its LLVM instructions.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 64


class Vector(types.Type):
    """The numba type of 64 values of one element type."""

    def __init__(self, element: Any) -> None:
        is_float = element == types.float64
        llvm_element = ir.DoubleType() if is_float else ir.IntType(element.bitwidth)
        self.llvm_type = ir.VectorType(llvm_element, LANES)
        super().__init__(f"Vector({element})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    """The data model by which numba holds a Vector as a single LLVM value."""

    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm_type)


def _define_operator(python_operator: Any, instruction: str, operand_count: int) -> None:
    """Make a Python operator on vectors of one type compile to this LLVM instruction."""

    def result_type(first: Any, second: Any = None) -> Vector | None:
        return first if isinstance(first, Vector) and second in (None, first) else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values)

    type_callable(python_operator)(lambda context: result_type)
    lower_builtin(python_operator, *[Vector] * operand_count)(generate)


_define_operator(operator.and_, "and_", 2)
_define_operator(operator.or_, "or_", 2)
_define_operator(operator.invert, "not_", 1)
_define_operator(operator.add, "fadd", 2)
_define_operator(operator.mul, "fmul", 2)


def _broadcast(builder: Any, value: Any) -> Any:
    """Return a vector as it is, and a single value repeated in every lane."""
    if isinstance(value.type, ir.VectorType):
        return value
    index_type = ir.IntType(32)
    zeros = ir.Constant(ir.VectorType(value.type, LANES), None)
    in_first_lane = builder.insert_element(zeros, value, index_type(0))
    all_from_first_lane = ir.Constant(ir.VectorType(index_type, LANES), None)
    return builder.shuffle_vector(in_first_lane, zeros, all_from_first_lane)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Return a pointer to a vector, for a call whose first arguments are an array and an index."""
    array_type, index_type = signature.args[:2]
    elements = context.make_array(array_type)(context, builder, values[0]).data
    vectors = builder.bitcast(elements, Vector(array_type.dtype).llvm_type.as_pointer())
    return builder.gep(vectors, [context.cast(builder, values[1], index_type, types.intp)])


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Return the 64 elements from `64 * index` on, of a C-ordered array taken as flat."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return Vector(array.dtype)(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write the vector where `load` would read it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.void(array, index, Vector(array.dtype)), generate


@intrinsic
def nonzero(_: Any, vector: Any) -> Any:
    """Return an integer with a bit set for each lane that is not 0."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flags = builder.icmp_unsigned("!=", values[0], ir.Constant(vector.llvm_type, None))
        return builder.bitcast(flags, ir.IntType(LANES))

    return types.uint64(vector), generate


@intrinsic
def at_most(_: Any, vector: Any, limit: Any) -> Any:
    """Return an integer with a bit set for each unsigned lane that is at most `limit`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flags = builder.icmp_unsigned("<=", values[0], _broadcast(builder, values[1]))
        return builder.bitcast(flags, ir.IntType(LANES))

    return types.uint64(vector, limit), generate


@intrinsic
def where(_: Any, bits: Any, if_set: Any, otherwise: Any) -> Any:
    """Return floats that are chosen by each lane's bit, from two vectors or single values."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flags = builder.bitcast(values[0], ir.VectorType(ir.IntType(1), LANES))
        return builder.select(flags, _broadcast(builder, values[1]), _broadcast(builder, values[2]))

    return Vector(types.float64)(types.uint64, if_set, otherwise), generate


@intrinsic
def trailing_zeros(_: Any, word: Any) -> Any:
    """Return the position of an integer's lowest set bit."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.Constant(ir.IntType(1), 0))

    return word(word), generate
