"""What `ndimage` and `image` share between their arguments and the drivers.

borders     the codes of the border modes
nan_policy  what that argument asks for, and whether an array holds a NaN
windows     refuses windows that are too long, and makes and caches a Gaussian's weights
execution   runs linear filters: settles overlap, and repeats in float64 what overflows float32
fft         convolves with large kernels by FFT over tiles, where that beats direct sums
ordering    runs minimum, maximum and rank filters: settles types and overlap

A Gaussian filter gets weights for each axis from `windows`, pairs each with a mode from `borders`,
and hands these passes to `execution.run_passes`, which calls the driver.
"""
