"""The benchmark cases. A case names an operator and makes its inputs, and knows nothing of backends.

cases       `Case` and `Work`
catalogue   every built-in case, in the order of their ids
pictures    noise and photographs, as inputs

filters, fusion, geometry, label_statistics, morphology, networks, regions and vision each hold one subject's
cases.
"""
