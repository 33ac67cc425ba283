"""Vector instructions that numba's loops don't reach. LLVM lowers them for any processor.

Nothing here checks bounds: callers pad their arrays to whole blocks.
"""

from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LANES = 16
"""Sources whose joint counts are taken at once."""
BLOCK = 32
"""Points whose distances are compared at once."""

_WORD = ir.IntType(64)


def _vector_at(builder: Any, array: Any, offset: Any, vector: ir.VectorType) -> Any:
    return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())


def _repeated(builder: Any, value: Any, vector: ir.VectorType) -> Any:
    first = builder.insert_element(vector(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


def _call(builder: Any, name: str, value: Any) -> Any:
    signature = ir.FunctionType(value.type, [value.type])
    return builder.call(builder.module.declare_intrinsic(name, fnty=signature), [value])


@intrinsic
def popcount(typing: Any, word: Any) -> Any:
    """The number of set bits."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), build


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest set bit."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.int64), build


@intrinsic
def add_overlaps(
    typing: Any, masks: Any, mask_at: Any, planes: Any, plane_at: Any, n: Any, sums: Any, at: Any
) -> Any:
    """For each lane, add the bits that `n` words of a mask share with that lane's words.

    With flat indices: `sums[at + lane] += popcount(masks[mask_at + w] & planes[plane_at +
    w * LANES + lane])` over all `w < n`. `n` is at least 1.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        masks, planes, sums = (
            context.make_array(signature.args[i])(context, builder, args[i]) for i in (0, 2, 5)
        )
        mask_at, plane_at, n, at = (args[i] for i in (1, 3, 4, 6))
        vector = ir.VectorType(_WORD, LANES)
        result = _vector_at(builder, sums, at, vector)
        start, before, loop = (
            builder.load(result, align=8),
            builder.block,
            builder.append_basic_block(),
        )
        builder.branch(loop)
        builder.position_at_end(loop)
        word, total = builder.phi(_WORD), builder.phi(vector)
        mask = builder.load(builder.gep(masks.data, [builder.add(mask_at, word)]))
        offset = builder.add(plane_at, builder.mul(word, _WORD(LANES)))
        words = builder.load(_vector_at(builder, planes, offset, vector), align=8)
        shared = builder.and_(words, _repeated(builder, mask, vector))
        added = builder.add(total, _call(builder, f"llvm.ctpop.v{LANES}i64", shared))
        following = builder.add(word, _WORD(1))
        for phi, first, later in ((word, _WORD(0), following), (total, start, added)):
            phi.add_incoming(first, before)
            phi.add_incoming(later, loop)
        after = builder.append_basic_block()
        builder.cbranch(builder.icmp_signed("<", following, n), loop, after)
        builder.position_at_end(after)
        builder.store(added, result, align=8)

    index = types.int64
    return types.void(masks, index, planes, index, index, sums, index), build


@intrinsic
def closer_than(typing: Any, values: Any, starts: Any, centres: Any, radius: Any) -> Any:
    """Bit i says whether `abs(values.flat[start + i] - centre) < radius`, for `i < BLOCK`.

    It must hold for each start and centre of two tuples. Gathering the bits costs about as much
    as comparing, and is done once for all. Where one value is NaN, all must be.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = context.make_array(signature.args[0])(context, builder, args[0])
        vector, gaps = ir.VectorType(ir.DoubleType(), BLOCK), []
        for row in range(len(starts)):
            start, centre = (builder.extract_value(arg, row) for arg in args[1:3])
            block = builder.load(_vector_at(builder, values, start, vector), align=8)
            signed = builder.fsub(block, _repeated(builder, centre, vector))
            gaps.append(_call(builder, f"llvm.fabs.v{BLOCK}f64", signed))
        widest = reduce(lambda a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b), gaps)
        close = builder.fcmp_ordered("<", widest, _repeated(builder, args[3], vector))
        return builder.zext(builder.bitcast(close, ir.IntType(BLOCK)), _WORD)

    return types.int64(values, starts, centres, types.float64), build
