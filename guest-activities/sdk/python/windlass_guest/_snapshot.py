"""The last step of the build. Each page of the snapshot that a call writes to has to be restored afterwards."""

import gc
from types import CodeType

import windlass_native

# Objects this close together lie in the same stretch of free memory.
_NEAR_BYTES = 256
_LARGEST_GAP_BYTES = 256 << 10


def seal() -> None:
    _freeze_objects()
    _fill_gaps()


def _freeze_objects() -> None:
    """Keeps the collector and the counting of references from writing to the objects that exist now."""
    gc.collect()
    left = gc.get_objects()
    while left:
        each = left.pop()
        if not windlass_native.immortal(each):
            continue
        left += gc.get_referents(each)
        if isinstance(each, CodeType):
            left += (each.co_consts, each.co_names)
        elif type(each) is dict:
            left += each.keys()
    gc.freeze()


def _fill_gaps() -> None:
    """The allocator takes the smallest gap that fits, which would scatter a call's objects over the whole heap."""
    gc.collect()  # It empties the interpreter's own lists of free objects.
    gap_start = address = 0
    while address - gap_start < _LARGEST_GAP_BYTES:
        filler = object()
        windlass_native.immortal(filler)
        if not 0 < id(filler) - address <= _NEAR_BYTES:
            gap_start = id(filler)
        address = id(filler)
