// The descriptor of a micro-kernel for products of bytes or bfloat16. dot_kernel.pxd documents each field.
#pragma once

#include <cstddef>

namespace fastops {

enum LeftType { LEFT_UINT8, LEFT_INT8, LEFT_WIDENED, LEFT_BFLOAT16 };
constexpr int DOT_ROWS = 6, PACK_SLACK = 32;

struct DotArgs {
    const char *left, *right, *fetch, *outputs;
    char* sums;
    const std::ptrdiff_t* starts;
    std::ptrdiff_t runs, run_step, steps, sums_step, rows, columns, pace, output_step, output_size;
};

struct PackArgs {
    const char *source, *limit;
    char* target;
    std::ptrdiff_t source_step, target_step, rows, count;
    int flip;
};

struct DotKernel {
    LeftType left_type;
    std::ptrdiff_t left_size, right_size, lanes, nr, kr;
    void (*pack)(const PackArgs*);
    void (*multiply)(const DotArgs*);
};

}  // namespace fastops
