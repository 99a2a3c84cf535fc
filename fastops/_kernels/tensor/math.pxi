"""The elementary functions of arrays."""

from fastops._kernels.tensor.micro.math cimport (
    ARCCOS, ARCSIN, ARCTAN, ARCTAN2, CBRT, COS, ERF, EXP, HYPOT, LOG, POW, SIN, TAN, TANH,
)

# By the names of NumPy's functions.
UNARY_MATH = {
    "exp": EXP, "log": LOG, "cbrt": CBRT, "sin": SIN, "cos": COS, "tan": TAN, "arcsin": ARCSIN,
    "arccos": ARCCOS, "arctan": ARCTAN, "tanh": TANH, "erf": ERF,
}
BINARY_MATH = {"power": POW, "hypot": HYPOT, "arctan2": ARCTAN2}
