"""Vector instructions for kernels, which numba does not offer by itself.

A processor can apply one operation to many numbers at once, which is called SIMD (single
instruction, multiple data). Here a vector holds 64 numbers, and each of its places is a lane.
Vectors of integers have `&`, `|` and `~`, and vectors of floats have `+` and `*`. So in a kernel

    store(totals, 3, load(totals, 3) + load(values, 0))

does what `totals.flat[192:256] += values.flat[:64]` does in NumPy, without a loop or a temporary
array. A plain loop over the lanes would take longer to compile, and would run more slowly.

To use this file, read only the docstrings of the functions marked `@intrinsic`. They can be called
from compiled code, and not from Python.

To change it, one has to know how numba compiles. It first infers the type of every variable, and
then translates the function to the intermediate language of LLVM, a compiler that has vector types
and maps them onto whatever instructions the processor has. An intrinsic is a function for which we
supply that translation. It runs during compilation, in two steps:

1. Numba calls it with a typing context, which is unused here, and the *types* of the arguments.
   It returns its signature, written `result_type(argument_types)`, and a function `generate`.
2. Numba calls `generate` with its own code-generation `context`, an llvmlite `builder`, that
   `signature`, and the arguments as LLVM `values`. Each method of the builder emits one LLVM
   instruction, and `generate` returns the value that holds the result.

"Low-level extension API" in numba's manual describes these hooks, and the LLVM Language Reference
describes the instructions.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 64  # A 64-bit integer can then hold one flag for each lane.
# LLVM is told to assume no more alignment, in bytes, than any array of 32-bit values has.
_ALIGNMENT = 4


class Vector(types.Type):
    """The numba type of 64 values of one element type."""

    def __init__(self, element: Any) -> None:
        """Take the numba type of the elements: float64, or a type of integer."""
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
        """Return the operands' type, or None if this definition does not apply to them."""
        if isinstance(first, Vector) and second in (None, first):
            return first
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values)

    # The first call tells numba the result's type, and the second which code to emit.
    operand_types = [Vector] * operand_count
    type_callable(python_operator)(lambda context: result_type)
    lower_builtin(python_operator, *operand_types)(generate)


_define_operator(operator.and_, "and_", operand_count=2)
_define_operator(operator.or_, "or_", operand_count=2)
_define_operator(operator.invert, "not_", operand_count=1)
_define_operator(operator.add, "fadd", operand_count=2)
_define_operator(operator.mul, "fmul", operand_count=2)


def _zeros(llvm_element: Any) -> Any:
    """Return the constant LLVM vector that has a 0 of this type in every lane."""
    return ir.Constant(ir.VectorType(llvm_element, LANES), None)


def _broadcast(builder: Any, value: Any) -> Any:
    """Return a vector as it is, and a single value repeated in every lane."""
    if isinstance(value.type, ir.VectorType):
        return value
    index_type = ir.IntType(32)
    zeros = _zeros(value.type)
    in_first_lane = builder.insert_element(zeros, value, index_type(0))
    # A shuffle takes the number of each lane's source lane, which here is 0 for all.
    all_from_first_lane = _zeros(index_type)
    return builder.shuffle_vector(in_first_lane, zeros, all_from_first_lane)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Return a pointer to a vector, for a call whose first arguments are an array and an index."""
    array_type, index_type = signature.args[:2]
    array, index = values[:2]
    first_element = context.make_array(array_type)(context, builder, array).data
    first_vector = builder.bitcast(first_element, Vector(array_type.dtype).llvm_type.as_pointer())
    offset = context.cast(builder, index, index_type, types.intp)
    return builder.gep(first_vector, [offset])  # `gep` advances a pointer by `offset` vectors.


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Return `array.flat[64 * index : 64 * (index + 1)]` as a vector, for a C-ordered array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=_ALIGNMENT)

    return Vector(array.dtype)(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write the vector where `load` would read it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values)
        builder.store(values[2], address, align=_ALIGNMENT)

    return types.void(array, index, Vector(array.dtype)), generate


@intrinsic
def nonzero(_: Any, vector: Any) -> Any:
    """Return an integer with a bit set for each lane that is not 0."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flags = builder.icmp_unsigned("!=", values[0], _zeros(vector.llvm_type.element))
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
    """Return a vector of floats whose lane i is from `if_set` if bit i of `bits` is set.

    The other lanes are from `otherwise`. As in `np.where`, either source may be a single float.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flags = builder.bitcast(values[0], ir.VectorType(ir.IntType(1), LANES))
        return builder.select(flags, _broadcast(builder, values[1]), _broadcast(builder, values[2]))

    return Vector(types.float64)(types.uint64, if_set, otherwise), generate


@intrinsic
def trailing_zeros(_: Any, word: Any) -> Any:
    """Return the position of an integer's lowest set bit, or its width if no bit is set."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        zero_is_undefined = ir.Constant(ir.IntType(1), 0)  # This is LLVM's False.
        return builder.cttz(values[0], zero_is_undefined)

    return word(word), generate
