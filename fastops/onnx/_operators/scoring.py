"""What the attention operators share: grouped heads, windows, short masks, soft caps and visible scores."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fastops import elementwise, nn
from fastops._arrays import FLOAT32, Array
from fastops.nn._attention import bind_attention
from fastops.onnx._graph import checked_shape
from fastops.runtime.timing import Call

PRODUCT, CAPPED, MASKED, WEIGHTS = range(4)  # the stages at which the scores can be output


@dataclass(frozen=True)
class Scoring:
    """How queries are compared with keys.

    A query sees the keys from `left` before its own position to `right` after it; -1 is no bound.
    """

    scale: float
    softcap: float = 0.0
    left: int = -1
    right: int = -1
    stage: int = PRODUCT

    def band(self, queries: int, keys: int, offset: int) -> Array | None:
        """Return which keys each query sees, or None for all. The first query's position is `offset`.

        The rows are windows on one line, so that a long sequence needs no square.
        """
        least, most = 1 - queries - offset, keys - 1 - offset  # of a key's position less its query's
        first = least if self.left < 0 else max(-self.left, least)
        last = most if self.right < 0 else min(self.right, most)
        if (first, last) == (least, most) or not (queries and keys):
            return None
        line = np.zeros(queries + keys - 1, bool)
        line[first - least : max(last - least + 1, 0)] = True
        return np.ndarray((queries, keys), bool, line, queries - 1, (-1, 1))


def _both(mask: Array | None, band: Array | None) -> tuple[Array | None, Call]:
    """Return one mask that stands for the two, and the call that brings it up to date."""
    if mask is None or band is None:
        return band if mask is None else mask, lambda: None
    shape = checked_shape((*mask.shape[:-2], *band.shape))
    whole = np.full(shape, False if mask.dtype == bool else -np.inf, mask.dtype)
    return whole, lambda: np.copyto(whole, mask, where=band)


def _grouped(array: Array, groups: int) -> Array:
    """Return a view in which the axis of heads is split into those of the key heads and their query heads."""
    return array.reshape(len(array), groups, array.shape[1] // groups, *array.shape[2:])


def _with_scores(
    query: Array, key: Array, value: Array, mask: Array | None, how: Scoring, out: Array, shown: Array | None
) -> None:
    """Attend with all the scores in memory. Keys beyond the last value are masked."""
    groups, valid = value.shape[1:3]
    scores = np.empty(checked_shape((*query.shape[:3], key.shape[2])), FLOAT32)

    def show(stage: int) -> None:
        if shown is not None and stage == how.stage:
            shown[...] = scores

    nn.matmul(_grouped(query, groups), key.swapaxes(-1, -2)[:, :, None], out=_grouped(scores, groups))
    scores *= how.scale
    show(PRODUCT)
    if how.softcap:
        np.multiply(elementwise.tanh(scores / how.softcap), how.softcap, out=scores)
    show(CAPPED)
    scores[..., valid:] = -np.inf
    if mask is not None:
        scores[..., :valid] += np.where(mask, np.float32(0), -np.inf) if mask.dtype == bool else mask
    show(MASKED)
    blind = scores.max(-1, initial=-np.inf) == -np.inf
    nn.softmax(scores, out=scores)
    scores[blind] = 0
    show(WEIGHTS)
    _grouped(out, groups)[...] = nn.matmul(_grouped(scores[..., :valid], groups), value[:, :, None])


def bind_heads(
    query: Array,
    key: Array,
    value: Array,
    mask: Array | None,
    how: Scoring,
    out: Array,
    *,
    offset: int = 0,
    valid: int | None = None,
    scores: Array | None = None,
) -> Call:
    """Return a call that attends, for arrays of (batch, heads, tokens, depth). A blind query gives zeros.

    Neighbouring query heads share a key head. Only the first `valid` keys count, which `mask` covers.
    The first query's position is `offset`. `scores` gets the scores at `how.stage`.
    """
    value, key = value[:, :, :valid], key if scores is not None else key[:, :, :valid]
    (groups, keys), rows = value.shape[1:3], query.shape[:3]
    whole, update = _both(None if mask is None else mask[..., :keys], how.band(rows[2], keys, offset))
    if how.softcap or scores is not None:
        attend: Call = partial(_with_scores, query, key, value, whole, how, out, scores)
        return lambda: (update(), attend())
    if not (keys and out.size):
        return lambda: out.fill(0)
    arrays = query, out, None if whole is None else np.broadcast_to(whole, (*rows, keys))
    if rows[2] == 1:  # the heads of a group act as its queries, so that they read its cache once
        parts = [[None if one is None else _grouped(one, groups)[:, :, :, 0] for one in arrays]]
    else:
        shared = rows[1] // groups
        parts = [[None if one is None else one[:, i::shared] for one in arrays] for i in range(shared)]
    calls = [update] + [
        bind_attention(some, key, value, seen, how.scale, result, empty_rows_are_zero=True)  # type: ignore[arg-type]
        for some, result, seen in parts
    ]
    return lambda: [call() for call in calls]
