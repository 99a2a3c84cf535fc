"""The rewrites of a graph. Each takes a `Graph` and returns another; `_plan` has their order."""
