"""Explicit vector operations for the samplers, as LLVM code that any CPU's backend can lower.

A running sum over topics waits on each addition. Summing per lane does not, and its fixed order
gives the same bits on every CPU. Rows are float32 and padded to a multiple of `LANES`.
`tests/test_arrays.py` has a plain form of `weigh` and `pick` to compare with.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .compiled import intrinsic

LANES = 16

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT, LANES)


def padded(topics: int) -> int:
    return -(-topics // LANES) * LANES


def _shuffle(builder: Any, left: Any, right: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(_INTS, lanes))


def _splat(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, LANES), None)
    return _shuffle(builder, builder.insert_element(empty, value, _INT(0)), empty, [0] * LANES)


def _vector_at(builder: Any, pointer: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [offset]), _FLOATS.as_pointer())


def _row(context: Any, builder: Any, kind: Any, value: Any, row: Any = None) -> tuple[Any, Any]:
    """The address and length of a vector, or of one row of a matrix."""
    array = context.make_array(kind)(context, builder, value)
    width = builder.extract_value(array.shape, kind.ndim - 1)
    return (
        array.data if row is None else builder.gep(array.data, [builder.mul(row, width)])
    ), width


def _each_vector(builder: Any, width: Any) -> Any:
    return cgutils.for_range_slice(builder, width.type(0), width, width.type(LANES))


@intrinsic
def weigh(
    typing: Any,
    out: Any,
    left: Any,
    left_row: Any,
    left_prior: Any,
    right: Any,
    right_row: Any,
    right_prior: Any,
    scale: Any,
    skip: Any,
) -> Any:
    """Return the sum over k != skip of (left[k] + prior) * (right[k] + prior) * scale[k].

    `left` and `right` are (rows, slots), and `scale` and `out` are (slots,). `out` receives the
    running sums of each lane, for `pick`.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kinds = signature.args
        sums_at, _ = _row(context, builder, kinds[0], values[0])
        left_at, _ = _row(context, builder, kinds[1], values[1], values[2])
        right_at, _ = _row(context, builder, kinds[4], values[4], values[5])
        scale_at, width = _row(context, builder, kinds[7], values[7])
        left_add, right_add = _splat(builder, values[3]), _splat(builder, values[6])
        zeros = ir.Constant(_FLOATS, None)
        running = cgutils.alloca_once_value(builder, zeros)
        with _each_vector(builder, width) as (offset, _):
            first, second, factor = (
                builder.load(_vector_at(builder, at, offset), align=4)
                for at in (left_at, right_at, scale_at)
            )
            product = builder.fmul(builder.fadd(first, left_add), builder.fadd(second, right_add))
            lane = _splat(builder, builder.trunc(builder.sub(values[8], offset), _INT))
            skipped = builder.icmp_signed("==", lane, ir.Constant(_INTS, list(range(LANES))))
            weights = builder.select(skipped, zeros, builder.fmul(product, factor))
            sums = builder.fadd(builder.load(running), weights)
            builder.store(sums, running)
            builder.store(sums, _vector_at(builder, sums_at, offset), align=4)
        total = builder.load(running)
        for shift in (8, 4, 2, 1):
            partner = _shuffle(builder, total, total, [lane ^ shift for lane in range(LANES)])
            total = builder.fadd(total, partner)
        return builder.extract_element(total, _INT(0))

    index, real = types.int64, types.float32
    return real(out, left, index, real, right, index, real, scale, index), generate


@intrinsic
def pick(typing: Any, sums: Any, target: Any) -> Any:
    """The topic at `target` along the weights that `weigh` summed: first its lane, then its row.

    Rounding can point past the last weight; the result is then -1.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums_at, width = _row(context, builder, signature.args[0], values[0])
        index = width.type
        last = builder.sub(width, index(LANES))
        through = builder.load(_vector_at(builder, sums_at, last), align=4)
        zeros = ir.Constant(_FLOATS, None)

        def shifted(vector: Any, shift: int) -> Any:
            lanes = [lane - shift if lane >= shift else LANES for lane in range(LANES)]
            return _shuffle(builder, vector, zeros, lanes)

        for shift in (1, 2, 4, 8):
            through = builder.fadd(through, shifted(through, shift))
        passed = builder.fcmp_ordered("<=", through, _splat(builder, values[1]))
        count = builder.zext(builder.ctpop(builder.bitcast(passed, ir.IntType(LANES))), index)
        lane = builder.and_(count, index(LANES - 1))
        rest = builder.fsub(values[1], builder.extract_element(shifted(through, 1), lane))
        found = cgutils.alloca_once_value(builder, lane)
        with _each_vector(builder, width) as (offset, _):
            reached = builder.load(builder.gep(sums_at, [builder.add(offset, lane)]))
            step = builder.select(builder.fcmp_ordered("<=", reached, rest), index(LANES), index(0))
            builder.store(builder.add(builder.load(found), step), found)
        topic = builder.load(found)
        sound = builder.and_(
            builder.icmp_signed("<", topic, width), builder.fcmp_ordered(">=", rest, rest.type(0))
        )
        return builder.select(sound, topic, index(-1))

    return types.int64(sums, types.float32), generate


@intrinsic
def prefetch(typing: Any, matrix: Any, row: Any) -> Any:
    """Start loading a row that a later draw needs."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row_at, width = _row(context, builder, signature.args[0], values[0], values[1])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        with _each_vector(builder, width) as (offset, _):
            address = builder.bitcast(builder.gep(row_at, [offset]), cgutils.voidptr_t)
            builder.call(fetch, [address, _INT(0), _INT(3), _INT(1)])
        return context.get_dummy_value()

    return types.none(matrix, types.int64), generate
