"""Lists of case ids, as people type them."""

import re
import sys

_ITEM = r"(?:(\d{1,9})(?:-|,\.\.\.,)(\d{1,9})|(\d{1,9}),\.\.\.$|^\.\.\.,(\d{1,9})|(\d{1,9}))(?:,(?!$)|$)"


def parse_ids(text: str) -> list[range]:
    """Return the ranges that `text` names, ends included; everything if it is blank.

    Examples
    --------
    >>> parse_ids("...,1, 4, 6-7, 9,...,11")
    [range(0, 2), range(4, 5), range(6, 8), range(9, 12)]
    """
    if not isinstance(text, str):
        raise TypeError(f"id_filter must be a string such as '1,4-7', not {text!r}")
    compact = re.sub(r" ?([,-]) ?", r"\1", " ".join(text.split()))
    ranges, position = [], 0
    while position < len(compact):
        item = re.compile(_ITEM, re.ASCII).match(compact, position)
        if item is None:
            raise ValueError(
                f"id_filter {text!r} is not a list like 1,4 or 3-7 or 3,...,7 or ...,5 or 10,..."
            )
        low, high, open_low, open_high, single = item.groups()
        first, last = int(low or open_low or single or 0), int(high or open_high or single or sys.maxsize - 1)
        if first > last:
            raise ValueError(f"id_filter {text!r} has a range that runs backwards, from {first} to {last}")
        ranges.append(range(first, last + 1))
        position = item.end()
    return ranges or [range(sys.maxsize)]
