"""Predicts times from measurements and finds the cheapest plan, for `layout` and `planner`.

ladders         times each kind of work at rising sizes, and interpolates between them
shortest_path   chooses a state, such as a layout or a device, for each step of a chain

A calibration calls `climb` and stores the samples. A plan asks `Ladders.seconds` for each step's cost in each
state, and hands those to `shortest_path`.
"""
