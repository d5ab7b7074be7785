"""Finds starts for curves by matching them against a table of simulated curves.

The table spreads the nonlinear parameters over their ranges, and each lane covers its own eighth of
that space. At each entry the linear parameters are solved exactly. A curve's starts are the best
entries of the eight parts. The table is never stored: each entry meets many curves as it is made.
"""

import numpy as np

from qsteer.arrays import FloatArray, IntArray
from qsteer.models.compiling import outer
from qsteer.models.kernel_call import Kernel
from qsteer.models.lanes import (
    WIDTH,
    by_lane,
    lane_array,
)
from qsteer.solver.batch import Batch, empty_curves, load, row_of
from qsteer.solver.ranges import NYQUIST, measure_extent
from qsteer.solver.start_match import bin_curve, match, project, write_starts
from qsteer.solver.start_table import Entry, Plan, place_entry, simulate, table_size

_CURVES_PER_TABLE = 512
_AT_ONCE = 4


@outer
def find_starts(
    jacobian: Kernel,
    batch: Batch,
    rows: IntArray,
    plan: Plan,
    shared: bool,
    effort: int,
    starts: FloatArray,
) -> None:
    """Fills `starts` (len(rows), s, k), best first. More `effort` makes a larger, wider table.

    If `shared`, the curves have the same x, weights and bounds, and their gaps are bridged.
    """
    k, m, b = starts.shape[2], batch.y.shape[1], len(plan.linear) + 1
    curves, slopes = empty_curves(jacobian, batch), lane_array((2, 1 + k, m))
    size = min(_CURVES_PER_TABLE if shared else 1, len(rows))
    best, overlaps = lane_array((size, 1 + k)), lane_array((_AT_ONCE, b))
    extents, weight = np.zeros((batch.x.shape[1] // m, NYQUIST + 1)), np.zeros((1, m))[0]
    for first in range(0, len(rows), size):
        group = rows[first : first + size]
        for lane in range(WIDTH):
            load(jacobian, batch, group[0], curves, lane)
        for i in range(m):
            given = row_of(batch.weight, group[0])[i]
            weight[i] = given if given > 0 and (shared or abs(batch.y[group[0], i]) < np.inf) else 0
        for p in range(len(extents)):
            measure_extent(row_of(batch.x, group[0])[p * m : (p + 1) * m], weight, extents[p])
        if plan.aliases:
            extents[0, NYQUIST] = np.inf
        entries, bins = table_size(plan, curves, extents, m, effort)
        vectors, y = lane_array((3, max(k, b, 2))), np.zeros((len(group) + _AT_ONCE, bins + 1))
        basis, triangle = lane_array((b, bins)), lane_array((b + 1, max(b, 2)))
        entry = Entry(vectors[0, :k], basis, triangle, vectors[1, :b], triangle[b], vectors[2, :b])
        for index, row in enumerate(group):
            bin_curve(batch.y[row], weight, plan.roles.offset, y[index])
            best[index, 0] = np.inf
        for number in range(0, entries, WIDTH):
            place_entry(plan, curves, extents, number // WIDTH, effort, entry.theta)
            simulate(jacobian, plan, curves, weight, slopes, entry)
            for index in range(0, len(group), _AT_ONCE):
                project(entry.basis, y[index : index + _AT_ONCE], overlaps)
                for each in range(index, min(index + _AT_ONCE, len(group))):
                    match(plan, curves, entry, overlaps[each - index], y[each, bins], best[each])
        for index in range(len(group)):
            write_starts(plan, curves, by_lane(best[index]), starts[first + index])
