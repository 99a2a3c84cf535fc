"""The loops of those ONNX operators that are no layers of `nn`.

arrays       the check of an array that the others share
recurrence   all time steps of an LSTM, a GRU or a simple RNN, on the products and activations of `nn`
sampling     images read between their pixels, for GridSample and DeformConv
regions      RoiAlign
scatter      rows written or reduced by their indices, reversed sequences, and Col2Im's overlapping blocks
rotation     rotary position embeddings
piecewise    clipped lines, thresholds and triangles of matrices
ranking      the best few of int64 or float64
losses       the negative log-likelihood of labels
division     quotients of integers, remainders of floats, and small determinants

These wait for memory or for single loads, so the subject has no micro-kernels.

The path of one call: GridSample hands its images and points to `sample_points`, whose tasks each list the
taps of a block of points, and then sum those taps in four channels at a time.
"""
