# The cache sizes that every block, tile and ring is planned for.
#
# They are fixed, not read from the CPU, so that a plan and its sums depend on the shapes alone. Each is the
# least that a core has on the x86-64 and Arm servers and laptops since about 2019. A driver states its own
# budget as a share of one of them.

cdef enum:
    L1_BYTES = 32 << 10
    L2_BYTES = 512 << 10
    L3_BYTES = 2 << 20  # one core's share
