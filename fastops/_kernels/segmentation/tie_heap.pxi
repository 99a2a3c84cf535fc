"""The textbook binary heap, ordered by key and then by tag, with its root at place 1.

Items that tie in both come off in an order that depends on every earlier move. So to give scikit-image's
order, each operation leaves every item where the textbook's would: the left child wins a tie, and an item
moves only past one that it strictly precedes or follows.
"""

from fastops._kernels.core.context cimport Context
from fastops._kernels.simd.prefetch cimport prefetch


cdef inline bint precedes(Item* a, Item* b) noexcept nogil:
    return a.key < b.key + (a.tag < b.tag)  # no key is the largest integer


cdef inline void sift_up(Item* heap, size_t place, Item item) noexcept nogil:
    while place > 1 and precedes(&item, heap + (place >> 1)):
        heap[place] = heap[place >> 1]
        place >>= 1
    heap[place] = item


cdef inline void heap_push(Context* context, Items* heap, Item item) noexcept nogil:
    if append(context, heap, item):
        sift_up(heap.data, heap.count - 1, item)


cdef inline Item heap_pop(Items* items) noexcept nogil:
    """Take the root. The hole sinks to a leaf without a branch, and the last item rises from there."""
    items.count -= 1
    cdef Item* heap = items.data
    cdef size_t count = items.count, place = 1, child = 2
    cdef Item root = heap[1], last = heap[count]
    while child + 1 < count:
        prefetch(heap + min(4 * child, count))
        prefetch(heap + min(4 * child + 4, count))
        child += precedes(heap + child + 1, heap + child)
        heap[place] = heap[child]
        place, child = child, 2 * child
    if child < count:
        heap[place] = heap[child]
        place = child
    while place > 1 and not precedes(heap + (place >> 1), &last):
        heap[place] = heap[place >> 1]
        place >>= 1
    heap[place] = last
    return root
