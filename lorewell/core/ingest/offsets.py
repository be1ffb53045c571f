"""Reconciles a store's offsets with its consumer group's.

The two differ after a restore, which takes the store back, and when retention passes them both.
"""

from collections.abc import Mapping, Sequence

from lorewell.schemas.events.offsets import Advance, PartitionView


def advanced(
    stored: Mapping[int, int], views: Sequence[PartitionView], *, restored: bool = False
) -> Advance:
    """With no offset of its own a store takes the group's word, unless it has been restored."""
    offsets, lost = {}, 0
    for view in views:
        begun = view.start if view.committed is None else view.committed
        offset = stored.get(view.partition, view.start if restored else begun)
        if view.reached is None:
            offset = min(offset, begun)
        else:
            lost += max(view.start - offset, 0)
            offset = max(offset, view.start)
            # If the consumer began beyond the store's offset, the stretch between is still to read.
            if offset >= begun:
                lost += sum(max(min(b, view.reached) - max(a, offset), 0) for a, b in view.gaps)
                offset = view.reached
        offsets[view.partition] = offset
    return Advance(offsets=offsets, lost=lost)
