"""The array tools against plain Python."""

from collections import Counter

import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stmstore.arrays import sketch
from stmstore.arrays.bags import Bags
from stmstore.arrays.columns import SlidingColumn, SlidingTable, Vocabulary
from stmstore.arrays.simd import LANES, pick, weigh


@numba.njit
def weigh_and_pick(counts, scale, skip, target):
    sums = np.zeros(len(scale), np.float32)
    total = weigh(sums, counts, 0, np.float32(1), counts, 1, np.float32(2), scale, skip)
    return total, pick(sums, target)


@given(st.integers(0, 2**32), st.integers(1, 5), st.floats(0, 0.999))
def test_weigh_and_pick_agree_with_a_running_sum(seed, vectors, share):
    """Small whole numbers keep float32 exact."""
    chance, width = np.random.default_rng(seed), vectors * LANES
    counts = chance.integers(0, 9, (2, width)).astype(np.float32)
    scale = chance.integers(0, 3, width).astype(np.float32)
    skip = int(chance.integers(-1, width))
    weights = (counts[0] + 1) * (counts[1] + 2) * scale
    weights[np.arange(width) == skip] = 0
    target = np.float32(int(share * weights.sum()) + 0.5)

    lane_by_lane = np.arange(width).reshape(vectors, LANES).T.ravel()
    expected = lane_by_lane[weights[lane_by_lane].cumsum().searchsorted(target)]
    assert weigh_and_pick(counts, scale, skip, target) == (weights.sum(), expected)


class Numbers(SlidingTable):
    value = SlidingColumn(np.int64)


@given(st.lists(st.tuples(st.integers(0, 200), st.integers(0, 200)), max_size=20))
def test_a_sliding_table_is_a_queue_that_survives_a_restore(steps):
    table = Numbers()
    for arriving, leaving in steps:
        table.append(arriving, value=np.arange(arriving) + table.tail)
        table.head += min(leaving, len(table))
        restored = Numbers()
        restored.restore(table.state())
        expected = list(range(table.head, table.tail))
        assert table.value.tolist() == restored.value.tolist() == expected


@given(st.lists(st.lists(st.sampled_from("abcdefgh"), min_size=1), max_size=20))
def test_a_vocabulary_holds_the_names_in_use_and_zeroes_the_rest(posts):
    vocabulary = Vocabulary()
    marks = vocabulary.new_column(np.int32)
    held = []
    for post in posts:
        rows = vocabulary.enter(Bags.of([post]))
        vocabulary.use(rows)
        marks.values[rows] = 1
        held.append((post, rows))
        if len(held) > 2:
            vocabulary.release(held.pop(0)[1])
        uses = Counter(name for names, _ in held for name in names)
        assert vocabulary.uses.values[vocabulary.find(list(uses))].tolist() == list(uses.values())
        assert len(vocabulary) == marks.values.sum() == len(uses)


@numba.njit
def count_all(table, keys):
    for key in keys:
        sketch.increment(table, sketch.combine(0, key))


@numba.njit
def count_of(table, key):
    return sketch.count_of(table, sketch.combine(0, key))


def test_a_full_sketch_keeps_its_common_keys_and_halves_with_age():
    counts = sketch.CountSketch(rows_log2=8)
    for turn in range(100):
        count_all(counts.table, np.array([7] * 10 + list(range(100 * turn + 10, 100 * turn + 110))))
    assert 950 <= (before := count_of(counts.table, 7)) <= 1000
    assert not counts.age(99_999)
    assert counts.age(1)
    restored = sketch.CountSketch(rows_log2=8)
    restored.restore(counts.state())
    assert count_of(restored.table, 7) == before // 2
