"""A binary min-heap in an array of `ENTRY`, with the least key first. The caller keeps its size."""

import numpy as np

from fastpath._shared.arrays import Records
from fastpath._shared.jit import inner_kernel

ENTRY = np.dtype([("key", "f8"), ("index", "u4")], align=True)


@inner_kernel
def push(heap: Records, size: int, key: float, item: int) -> int:
    """Add an item and return the new size."""
    slot = size
    while slot > 0 and heap[(slot - 1) >> 1].key > key:
        heap[slot] = heap[(slot - 1) >> 1]
        slot = (slot - 1) >> 1
    heap[slot].key, heap[slot].index = key, item
    return size + 1


@inner_kernel
def pop(heap: Records, size: int) -> int:
    """Remove the smallest item and return the new size."""
    size -= 1
    slot = 0
    while 2 * slot + 1 < size:
        below = 2 * slot + 1
        below += heap[below + 1].key < heap[below].key
        if heap[size].key <= heap[below].key:
            break
        heap[slot], slot = heap[below], below
    heap[slot] = heap[size]
    return size
