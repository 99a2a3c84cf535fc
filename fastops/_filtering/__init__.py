"""What `ndimage` and `image` share between their arguments and the drivers.

borders     the codes of the border modes
windows     one-dimensional weights, such as a Gaussian's, and the limits on their length
execution   runs linear filters: settles overlap, and picks float32, float64 or SciPy's exact arithmetic
ordering    runs minimum, maximum and rank filters: settles types, and picks the algorithm

A Gaussian filter gets a line of weights for each axis from `windows`, pairs each with a mode from `borders`,
and hands these passes to `execution.run_passes`, which calls the driver.
"""
