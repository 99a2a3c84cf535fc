"""The cache of a layer's packed weights, which `nn`'s layers and ONNX's plans both use."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from fastops._arrays import Array, in_a_row
from fastops.runtime.tiers import Tier, active_tier


class PackedWeights(ABC):
    """Holds a weight, and packs it once for each tier and order that is asked for.

    The first packed copy replaces the plain weight, which is unpacked from it if it is needed again. A
    subclass says how to pack and unpack. Several threads may use one object at once.
    """

    def __init__(self, weight: Array) -> None:
        self._plain: Array | None = weight
        self._packs: dict[tuple[Tier, bool], Array] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the packed copies, which the tier that loads the weight makes for itself."""
        return {**vars(self), "_plain": self.weight(), "_packs": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore the attributes, and align the arrays: out of band, they lie wherever they were received."""
        vars(self).update(
            {name: in_a_row(one) if isinstance(one, np.ndarray) else one for name, one in state.items()}
        )

    @abstractmethod
    def _pack(self, weight: Array, by_tap: bool) -> Array:
        """Return `weight` packed for the active tier."""

    @abstractmethod
    def _unpack(self, packed: Array, by_tap: bool) -> Array:
        """Return the plain weight from the result of `_pack` on any tier."""

    def weight(self, keep: bool = False) -> Array:
        """Return the plain weight. With `keep`, hold on to it until another copy is packed."""
        if (weight := self._plain) is None:
            (_, by_tap), packed = next(iter(self._packs.copy().items()))
            weight = self._unpack(packed, by_tap)
            if keep:
                self._plain = weight
        return weight

    def packed(self, by_tap: bool = True) -> Array:
        """Return the active tier's packed weight, as (groups, panels, depth, outputs of a panel).

        A convolution's depth runs as [tap][channel] with `by_tap`, and otherwise as [channel][tap].
        Threads that race here each pack, and all keep the first result. A lock would not survive a fork.
        """
        if (key := (active_tier(), by_tap)) not in self._packs:
            self._packs.setdefault(key, self._pack(self.weight(), by_tap))
            self._plain = None
        return self._packs[key]
