"""The operators in plain NumPy, from their definitions. They share no code with fastops' own.

borders            padding in each border mode, and the window of each element
edges              CLAHE, Canny's detector, the bilateral filter and template matching
filters            correlation, Gaussians, gradients and normalization
geometry           spline interpolation
label_statistics   sums, extremes and positions for each label
morphology         rank filters, and grey and binary morphology
networks           convolution, pooling, norms, activations and attention
pixels             warps, colour spaces and the augmentation pipeline
regions            distances, connected components and bounding boxes
vision             resizing, equalization and features

The tests call a module's functions. Its class adapts them to the runner's cases, with one method for each
operator, and `backends.numpy` joins those classes into the backend that every result is checked against.
"""
