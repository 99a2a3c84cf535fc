"""Moves single rows between an array and scratch memory: strides, byte order, type and borders."""

from libc.stdint cimport uint16_t, uint32_t, uint8_t
from libc.string cimport memcpy

from fastops._kernels.core.axes cimport Roles, resolve
from fastops._kernels.core.borders cimport CONSTANT
from fastops._kernels.core.context cimport Context, View
from fastops._kernels.core.micro.convert cimport F32, F64, U16, U32, Type, size_of
from fastops._kernels.core.row_io cimport RowCodec, Tile


cdef RowCodec codec_for(
    View* view, Py_ssize_t pixel_stride, Py_ssize_t channel_stride, Py_ssize_t channels, Type work
) noexcept nogil:
    cdef Py_ssize_t size = size_of(view.kind)
    cdef bint packed = view.aligned and not view.swapped and pixel_stride == channels * size and (
        channels == 1 or channel_stride == size
    )
    return RowCodec(
        pixel_stride, channel_stride, channels, size, size_of(work), view.swapped, packed, NULL, work
    )


cdef RowCodec reader(Context* context, View* source, Roles* roles, Type work) noexcept nogil:
    """Return the codec that loads the source's rows as `work`: F32, F64 or its own type."""
    cdef RowCodec codec = codec_for(source, roles.x.source, roles.channel.source, roles.channel.length, work)
    if work != source.kind:
        codec.convert = context.convert.load[<int> source.kind][work == F64]
    return codec


cdef RowCodec writer(Context* context, View* target, Roles* roles, Type work, bint rounds) noexcept nogil:
    """Return the codec that stores rows of `work`, which is F32, F64 or the target's own type."""
    cdef RowCodec codec = codec_for(target, roles.x.target, roles.channel.target, roles.channel.length, work)
    if work != target.kind and rounds:
        codec.convert = context.convert.round[<int> target.kind][work == F64]
    elif work != target.kind:
        codec.convert = context.convert.truncate[<int> target.kind][work == F64]
    return codec


cdef void place_tile(Tile* tile, Roles* roles, Py_ssize_t start, Py_ssize_t pixels) noexcept nogil:
    """Describe `pixels` outputs from `start` on. tile.borders must have room for a window."""
    cdef Py_ssize_t low = start - roles.x.window.before, high = start + pixels + roles.x.window.after
    cdef Py_ssize_t channels = roles.channel.length, pixel, i, c
    tile.start, tile.pixels = start, pixels
    tile.left, tile.right = max(-low, 0), max(high - roles.x.length, 0)
    tile.first, tile.inside = low + tile.left, high - low - tile.left - tile.right
    tile.constant, tile.near = roles.x.window.mode == CONSTANT, True
    for i in range(0 if tile.constant else tile.left + tile.right):
        pixel = resolve(&roles.x, low + i + (0 if i < tile.left else tile.inside))
        tile.near &= tile.first <= pixel < tile.first + tile.inside
        for c in range(channels):
            tile.borders[i * channels + c] = (pixel - low) * channels + c


cdef inline void copy_sized(
    char* target, Py_ssize_t target_step, char* source, Py_ssize_t source_step, Py_ssize_t count, size_t size
) noexcept nogil:
    cdef Py_ssize_t _, j
    for _ in range(count >> 2):  # or the loop's own instructions would take most of the time
        for j in range(4):
            memcpy(target + j * target_step, source + j * source_step, size)
        target, source = target + 4 * target_step, source + 4 * source_step
    for j in range(count & 3):
        memcpy(target + j * target_step, source + j * source_step, size)


cdef inline void copy_strided(
    char* target, Py_ssize_t target_step, char* source, Py_ssize_t source_step, Py_ssize_t count, size_t size
) noexcept nogil:
    # With a constant size each memcpy is one move, whatever the alignment.
    if size == 4:
        copy_sized(target, target_step, source, source_step, count, 4)
    elif size == 8:
        copy_sized(target, target_step, source, source_step, count, 8)
    elif size == 1:
        copy_sized(target, target_step, source, source_step, count, 1)
    else:
        copy_sized(target, target_step, source, source_step, count, 2)


cdef inline void swap_sized(char* source, char* target, Py_ssize_t count, int size) noexcept nogil:
    """Swap elements of a constant size by 16-bit words, for which even SSE2 has vector shifts."""
    cdef uint16_t words[4]
    cdef uint16_t word
    cdef Py_ssize_t i
    cdef int j
    for i in range(count):
        for j in range(size >> 1):
            memcpy(&words[j], source + i * size + 2 * j, 2)
        for j in range(size >> 1):
            word = words[(size >> 1) - 1 - j]
            word = word << 8 | word >> 8
            memcpy(target + i * size + 2 * j, &word, 2)


cdef void swap_bytes(char* source, char* target, Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    """Reverse the bytes of each element of 2, 4 or 8 bytes. `target` may be `source`."""
    if size == 2:
        swap_sized(source, target, count, 2)
    elif size == 4:
        swap_sized(source, target, count, 4)
    elif size == 8:
        swap_sized(source, target, count, 8)


cdef inline bint is_gapless(RowCodec* codec) noexcept nogil:
    return codec.pixel_stride == codec.channels * codec.size and (
        codec.channels == 1 or codec.channel_stride == codec.size
    )


cdef void read_pixels(RowCodec* codec, char* source, Py_ssize_t pixels, char* raw, char* row) noexcept nogil:
    cdef Py_ssize_t count = pixels * codec.channels, size = codec.size, c
    if not codec.packed:
        raw = raw if codec.convert != NULL else row
        if codec.swapped and size > 1 and is_gapless(codec):
            swap_bytes(source, raw, count, size)
        else:
            for c in range(codec.channels):
                copy_strided(
                    raw + c * size, codec.channels * size, source + c * codec.channel_stride,
                    codec.pixel_stride, pixels, size,
                )
            if codec.swapped:
                swap_bytes(raw, raw, count, size)
        source = raw
    if codec.convert != NULL:
        codec.convert(source, row, count)
    elif codec.packed:
        memcpy(row, source, count * size)


cdef void fill(char* row, Py_ssize_t count, Type kind, double value) noexcept nogil:
    """Fill a row of U8, U16, U32, F32 or F64 with a value. Other types pass their bits as one of these."""
    cdef Py_ssize_t i
    for i in range(count):
        if kind == F64:
            (<double*> row)[i] = value
        elif kind == F32:
            (<float*> row)[i] = <float> value
        elif kind == U32:
            (<uint32_t*> row)[i] = <uint32_t> value
        elif kind == U16:
            (<uint16_t*> row)[i] = <uint16_t> value
        else:
            (<uint8_t*> row)[i] = <uint8_t> value


cdef inline void repeat_sized(Tile* tile, Py_ssize_t channels, char* row, size_t size) noexcept nogil:
    cdef Py_ssize_t* borders = tile.borders
    cdef Py_ssize_t left = tile.left * channels, total = left + tile.right * channels, i
    cdef char* right = row + tile.inside * channels * size
    for i in range(left):
        memcpy(row + i * size, row + borders[i] * size, size)
    for i in range(left, total):
        memcpy(right + i * size, row + borders[i] * size, size)


cdef void fill_borders(RowCodec* codec, Tile* tile, double cval, char* row) noexcept nogil:
    """Complete a widened row from its inside. The tile must be `near`."""
    cdef Py_ssize_t size = codec.work_size, channels = codec.channels
    if tile.constant:
        fill(row, tile.left * channels, codec.work, cval)
        fill(row + (tile.left + tile.inside) * channels * size, tile.right * channels, codec.work, cval)
    elif size == 4:
        repeat_sized(tile, channels, row, 4)
    elif size == 8:
        repeat_sized(tile, channels, row, 8)
    elif size == 1:
        repeat_sized(tile, channels, row, 1)
    else:
        repeat_sized(tile, channels, row, 2)


cdef void read_row(
    RowCodec* codec, Tile* tile, char* source, double cval, char* raw, char* row
) noexcept nogil:
    """Load the tile's part of the row at `source`, borders included. `raw` is a scratch row."""
    cdef Py_ssize_t pixel = codec.channels * codec.work_size, i, at, place
    read_pixels(codec, source + tile.first * codec.pixel_stride, tile.inside, raw, row + tile.left * pixel)
    if tile.near:
        fill_borders(codec, tile, cval, row)
        return
    for i in range(tile.left + tile.right):
        at = tile.first - tile.left + tile.borders[i * codec.channels] // codec.channels
        place = i if i < tile.left else i + tile.inside
        read_pixels(codec, source + at * codec.pixel_stride, 1, raw, row + place * pixel)


cdef void write_row(RowCodec* codec, Tile* tile, char* row, char* raw, char* target) noexcept nogil:
    """Store `row`, which may be changed, as the tile's outputs in the row at `target`."""
    cdef Py_ssize_t count = tile.pixels * codec.channels, size = codec.size, c
    target += tile.start * codec.pixel_stride
    if codec.packed:
        if codec.convert != NULL:
            codec.convert(row, target, count)
        else:
            memcpy(target, row, count * size)
        return
    if codec.convert != NULL:
        codec.convert(row, raw, count)
        row = raw
    if codec.swapped:
        swap_bytes(row, row, count, size)
    for c in range(codec.channels):
        copy_strided(
            target + c * codec.channel_stride, codec.pixel_stride, row + c * size, codec.channels * size,
            tile.pixels, size,
        )
