"""A priority queue whose lowest key never falls, first in and first out among equal keys.

It is a radix heap of base 256. An item waits in the bucket of the highest byte in which its key differs from
`base`, and moves to a lower one only when that bucket is opened. A bucket of few items is sorted instead, and
their pixels are prefetched, since a flood jumps all over the image.
"""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memmove

from fastops._kernels.core.context cimport Context
from fastops._kernels.core.drivers cimport allocate, release, reserve
from fastops._kernels.simd.prefetch cimport keep_loop, prefetch


cdef extern from *:
    """
    #if defined(__GNUC__) || defined(__clang__)
    #define highest_bit(bits) (63 - __builtin_clzll(bits))
    #define lowest_bit(bits) __builtin_ctzll(bits)
    #else
    #include <intrin.h>
    static inline int highest_bit(size_t bits) { unsigned long i; _BitScanReverse64(&i, bits); return i; }
    static inline int lowest_bit(size_t bits) { unsigned long i; _BitScanForward64(&i, bits); return i; }
    #endif
    """
    int highest_bit(uint64_t bits) nogil  # some bit must be set
    int lowest_bit(uint64_t bits) nogil

cdef enum:
    BUCKETS = 2048  # 256 for each byte of a key
    FEW_ITEMS = 32  # a bucket of no more is sorted
    SORTED_ROOM = 64
    KEPT_ROOM = 4096  # an emptied bucket with room for more gives its memory back
    FETCH_AHEAD = 8  # items
    MOST_FETCHES = 20  # for one pixel: both its sides and eight other rows, in two volumes
    FETCHED_ITEMS = 2048  # a bucket of no more is prefetched as it is split; their rows fit the cache

cdef struct Item:
    uint64_t key
    uint32_t index, tag

cdef struct Items:
    Item* data
    Py_ssize_t count, room

cdef struct LevelQueue:
    Context* context
    uint64_t base, level, limit  # keys above `level` and up to `limit` are in `sorted`
    Items present  # those at `level`, from `head` on
    Py_ssize_t head, sorted_count, fetch_count, pixel_size
    Item sorted[SORTED_ROOM]  # the next one is last
    char* fetched[MOST_FETCHES]  # the rows around pixel 0
    uint64_t occupied_words
    uint64_t occupied[32]  # a bit for each bucket
    Items buckets[BUCKETS]


cdef inline uint64_t key_of(double value) noexcept nogil:
    """Return an integer that orders as the numbers do, and is at least 2**52 - 1."""
    cdef uint64_t bits = 0
    value += 0.0  # -0.0 becomes 0.0
    memcpy(&bits, &value, 8)
    return bits ^ (-(bits >> 63) | <uint64_t> 1 << 63)


cdef inline double value_of(uint64_t key) noexcept nogil:
    cdef double value = 0
    key ^= ((key >> 63) - 1) | <uint64_t> 1 << 63
    memcpy(&value, &key, 8)
    return value


cdef bint enlarge(Context* context, Items* items) noexcept nogil:
    cdef Py_ssize_t room = max(16, 2 * items.room)
    if context.out_of_memory:
        return False
    cdef Item* data = <Item*> reserve(context, <double> room * sizeof(Item))
    if data == NULL:
        return False
    if items.count:
        memcpy(data, items.data, items.count * sizeof(Item))
    release(<char*> items.data)
    items.data, items.room = data, room
    return True


cdef inline bint append(Context* context, Items* items, Item item) noexcept nogil:
    """Add the item, unless memory has run out, which the context then records."""
    if items.count == items.room and not enlarge(context, items):
        return False
    items.data[items.count] = item
    items.count += 1
    prefetch(<char*> (items.data + items.count) + 64)  # there are too many lists for the CPU to follow
    return True


cdef void discard(Items* items) noexcept nogil:
    release(<char*> items.data)
    items[0] = Items(NULL, 0, 0)


cdef LevelQueue* open_queue(Context* context, Py_ssize_t pixel_size) noexcept nogil:
    cdef LevelQueue* queue = <LevelQueue*> allocate(context, sizeof(LevelQueue))
    if queue != NULL:
        queue.context, queue.pixel_size = context, pixel_size
    return queue


cdef void close_queue(LevelQueue* queue) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(BUCKETS):
        if queue.buckets[k].room:
            discard(queue.buckets + k)
    discard(&queue.present)
    release(<char*> queue)


cdef void watch_rows(LevelQueue* queue, char* pixels, Py_ssize_t* offsets, Py_ssize_t count) noexcept nogil:
    """Have the queue prefetch the rows of `pixels` that the offsets lead to from each item."""
    cdef Py_ssize_t first = queue.fetch_count, k, j
    cdef char* row
    for k in range(count):
        row = pixels + offsets[k] * queue.pixel_size
        for j in range(first, queue.fetch_count):
            if -queue.pixel_size <= row - queue.fetched[j] <= queue.pixel_size:
                break
        else:
            if queue.fetch_count < MOST_FETCHES:
                queue.fetched[queue.fetch_count] = row
                queue.fetch_count += 1


cdef inline void fetch_around(LevelQueue* queue, uint32_t index) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(queue.fetch_count):
        prefetch(queue.fetched[k] + index * queue.pixel_size)
        keep_loop()


cdef inline void put_in_bucket(LevelQueue* queue, Item item) noexcept nogil:
    cdef int shift = highest_bit((item.key ^ queue.base) | 1) & 56
    cdef size_t bucket = 32 * shift + (item.key >> shift & 255)
    if append(queue.context, queue.buckets + bucket, item):
        queue.occupied[bucket >> 6] |= <uint64_t> 1 << (bucket & 63)
        queue.occupied_words |= <uint64_t> 1 << (bucket >> 6)


cdef void put_in_sorted(LevelQueue* queue, Item item) noexcept nogil:
    """Insert the item in its place, or if there is no room send them all back to the buckets."""
    cdef Py_ssize_t k = queue.sorted_count
    if k == SORTED_ROOM:
        for k in range(SORTED_ROOM - 1, -1, -1):
            put_in_bucket(queue, queue.sorted[k])
        put_in_bucket(queue, item)
        queue.sorted_count, queue.limit = 0, queue.level
        return
    fetch_around(queue, item.index)
    while k and queue.sorted[k - 1].key <= item.key:
        queue.sorted[k] = queue.sorted[k - 1]
        k -= 1
    queue.sorted[k] = item
    queue.sorted_count += 1


cdef inline void enqueue(LevelQueue* queue, Item item) noexcept nogil:
    """Add an item whose key is positive, and no lower than that of the last one taken."""
    cdef Items* present = &queue.present
    if item.key > queue.limit:
        put_in_bucket(queue, item)
    elif item.key > queue.level:
        put_in_sorted(queue, item)
    else:
        if present.count == present.room and 2 * queue.head > present.count:
            present.count -= queue.head
            memmove(present.data, present.data + queue.head, present.count * sizeof(Item))
            queue.head = 0
        fetch_around(queue, item.index)
        append(queue.context, present, item)


cdef void open_bucket(LevelQueue* queue) noexcept nogil:
    """Empty the lowest bucket: into `present` if its keys are equal, or else into `sorted` or lower ones."""
    cdef int group = lowest_bit(queue.occupied_words)
    cdef Items* bucket = queue.buckets + 64 * group + lowest_bit(queue.occupied[group])
    cdef uint64_t low = bucket.data[0].key, high = low
    cdef Py_ssize_t k
    queue.occupied[group] &= queue.occupied[group] - 1
    queue.occupied_words ^= <uint64_t> (queue.occupied[group] == 0) << group
    for k in range(1, bucket.count):
        low, high = min(low, bucket.data[k].key), max(high, bucket.data[k].key)
    queue.base = low
    if low == high:
        queue.level = queue.limit = low
        queue.present, bucket[0] = bucket[0], queue.present
    elif bucket.count <= FEW_ITEMS:
        queue.limit = high
        for k in range(bucket.count):
            put_in_sorted(queue, bucket.data[k])
    else:
        for k in range(bucket.count):
            put_in_bucket(queue, bucket.data[k])
            if bucket.count <= FETCHED_ITEMS:
                fetch_around(queue, bucket.data[k].index)
    bucket.count = 0
    if bucket.room > KEPT_ROOM:
        discard(bucket)


cdef bint next_level(LevelQueue* queue) noexcept nogil:
    """Move the items with the lowest key into `present`, and return whether there were any."""
    queue.head = queue.present.count = 0
    while queue.present.count == 0:
        if queue.sorted_count:
            queue.level = queue.sorted[queue.sorted_count - 1].key
            while queue.sorted_count and queue.sorted[queue.sorted_count - 1].key == queue.level:
                queue.sorted_count -= 1
                append(queue.context, &queue.present, queue.sorted[queue.sorted_count])
        elif queue.occupied_words:
            open_bucket(queue)
        else:
            return False
    return True


cdef inline bint dequeue(LevelQueue* queue, Item* item) noexcept nogil:
    if queue.head == queue.present.count and not next_level(queue):
        return False
    cdef Item* first = queue.present.data + queue.head
    item.key, item.index, item.tag = first.key, first.index, first.tag
    if queue.head + FETCH_AHEAD < queue.present.count:
        fetch_around(queue, queue.present.data[queue.head + FETCH_AHEAD].index)
    queue.head += 1
    return True
