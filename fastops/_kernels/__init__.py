"""The compiled core, with one folder for each subject.

simd           vectors: the only folder that knows an instruction set
core           what all drivers share: views, threads, workspaces, borders and the row pipeline
filters        linear filters
morphology     minima, maxima, ranks, binary morphology and the distance transform
interpolation  splines, coordinate maps and resizing
pixels         warps, colour spaces and float16, on interleaved channels
measure        labels, statistics, histograms and features
vision         convolution by FFT, template matching, CLAHE, Canny's edges and the bilateral filter
enhancement    the loops of scikit-image's denoisers, ridge and edge detectors, rank filters and warps
segmentation   runs of labels, the measures of regions, flooding and superpixels
color          colour spaces, tone curves and adaptive equalization, for `skimage`
nn             matrix products, convolutions and the other layers of networks
operators      the loops of ONNX's operators that are no such layers: recurrences, sampling, scatters
quantized      layers on 8-bit integers, on weights of 4 or 8 bits, and on bfloat16
tensor         elementwise arithmetic, elementary functions, transposes and copies
fusion         stages of many filters and elementwise steps, run over tiles
capi           the C interface

In a subject, each `name.pxi` is a driver: strides, borders, scratch memory and threads. `drivers.pyx` makes
one module of them all, and `drivers.pxd` declares their `prepare_*` and `run_*` for native callers.
`micro/name.pxi` holds the driver's arithmetic on contiguous rows. `micro/kernels.pyx` makes one module of
those, which is compiled for each tier into `<tier>/<subject>`, and which drivers reach through
`dispatch.pxd`. Any other `.pxd` is a header. docs/architecture.md explains how to add a kernel.
"""
