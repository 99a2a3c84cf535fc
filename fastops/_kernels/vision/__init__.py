"""Convolution by FFT, and the operators of classical computer vision.

The operators:

fft_convolve    convolution with a large kernel, and the check of each tile's accuracy
fft_repair      the outputs that fail that check
match_template  the normalized correlation of a template with every window
clahe           contrast-limited adaptive histogram equalization
canny           Canny's edge detector
bilateral       the bilateral filter

What they are made of:

dispatch        the micro-kernels of the caller's tier, loaded on first use
planes          a batch of images, as rows of one channel
bands           its rows, cut into tasks
fft             the convolution of one real tile, and the choice of its size
fft_tiles       overlap-save: pixels and kernels into tiles, and outputs out of them
micro/          the arithmetic on contiguous rows, compiled for each tier

`convolve_by_fft` calls `plan_tiling`, which chooses a tile, and `transform_kernel`. The pool then runs
`convolve_task` for each tile: it loads the rows, calls `convolve_tile`, and stores the outputs, unless one is
too small beside the FFT's error and `repair_tile` must take over.
"""
