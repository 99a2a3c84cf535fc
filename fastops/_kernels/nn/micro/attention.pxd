cdef enum:
    MOST_QUERIES = 64  # in a panel on any tier

# Some queries of one head and some of its keys. The queries lie along the lanes, so that a softmax needs no
# sum across a vector, and keys and values are read where they lie, one number at a time.
cdef struct QueryPanel:
    Py_ssize_t vectors  # of queries; `queries`, `scores` and `sums` have rows of this many
    float* queries  # [depth][query]
    float* scores  # [key][query]; holds the mask at first if `masked`
    float* sums  # [value_depth][query]: the values so far, weighted by exp(score - maximum)
    float* keys
    float* values
    float* key_mask  # added to each query's score for a key
    Py_ssize_t count, depth, value_depth, key_step, value_step, mask_step
    float scale
    bint masked
    float maximum[<int> MOST_QUERIES]  # the largest score so far; never -inf
    float total[<int> MOST_QUERIES]  # the weights so far

cdef struct AttentionKernels:
    Py_ssize_t lanes, most_vectors
    void (*attend_block)(QueryPanel* panel) noexcept nogil
    void (*attend_alone)(QueryPanel* panel, Py_ssize_t query) noexcept nogil
    void (*divide_by_totals)(QueryPanel* panel, float least) noexcept nogil
