cdef struct SumOptions:  # what a caller asks of a filter's sums; all zeros give SciPy's bits
    double cval
    # As `image` wants: integer results are rounded and saturated, no weight is dropped as negligible, and
    # sums take the narrowest arithmetic that keeps the promised accuracy.
    bint rounds
    bint fast  # sums take that arithmetic also without `rounds`, if both arrays are floats
    bint in_float64  # float32 sums are ruled out

cdef struct Arithmetic:  # what a plan has chosen
    bint exact  # float64 that rounds as SciPy's loops do
    bint in_float64
    # Pixels from this magnitude on might overflow a float32 sum, where a float64 one would hold. It is
    # infinite if the types or the arithmetic rule that out.
    double overflow_limit
