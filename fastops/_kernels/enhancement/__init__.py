"""The loops behind scikit-image's denoisers, ridge and edge detectors, rank filters and warps.

dispatch         the micro-kernels of the caller's tier, which are loaded on first use
tiles            a block of an image with its halo, copied into one plane for each channel
eigenvalues      of symmetric 3x3 matrices, in closed form
canny            Sobel gradients, and the maxima along their direction
total_variation  one iteration of Chambolle's projection
nl_means         non-local means
bilateral        the bilateral filter, with a table of weights
binning          floats counted between edges, as by `np.histogram`
rank_histogram   the median, mean and entropy of the part of a window that lies in the image and its mask
homography       bilinear and bicubic warps by a 3x3 matrix
rolling_ball     the erosion of floats by heights that are symmetric along each axis
micro/           the arithmetic on rows, compiled for each tier; `binning` and `rank_histogram` have none

Only `fastops.skimage` calls these drivers, so they have no plans. Each `def` checks its arrays, fills a job,
and hands ranges of rows or tiles to the pool, with scratch memory for each worker.
"""
