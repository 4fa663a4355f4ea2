"""The last step of the build. Each page of the snapshot that a call writes to has to be restored afterwards."""

import gc
from types import CodeType

import windlass_native


def seal() -> None:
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
