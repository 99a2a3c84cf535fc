"""Data layouts, conversion between them, and an optimizer that chooses them from measured costs.

`_operations` says what a step is, and `_probes` which timed operator stands for it. `_calibration` times
those operators and interpolates between the times. `_search` finds the cheapest layouts for a chain,
`_graphs` those for a graph, with a minimum cut from `_min_cut`, and `_optimizer` is the interface.
"""

from fastops.formats import DataLayout, convert_layout, infer_layout
from fastops.layout._graphs import GraphConversion, GraphPlan
from fastops.layout._operations import Operation, OperationType
from fastops.layout._optimizer import LayoutOptimizer
from fastops.layout._search import Conversion, LayoutPlan

__all__ = [
    "Conversion",
    "DataLayout",
    "GraphConversion",
    "GraphPlan",
    "LayoutOptimizer",
    "LayoutPlan",
    "Operation",
    "OperationType",
    "convert_layout",
    "infer_layout",
]
