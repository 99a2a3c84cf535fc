"""What `info` and `calibrate` say about an accelerator."""

from dataclasses import asdict
from typing import Any

from fastops._support.tables import format_table
from fastops.planner import AccelerateBackend, Planner


def facts_of(backend: AccelerateBackend) -> dict[str, Any]:
    """Describe a backend's device.

    `break_even` is None until it is calibrated, which is slow to do unasked.
    """
    planner = Planner(backend)
    return {
        **asdict(backend.device_info()),
        "break_even": planner.break_even() if planner.calibrated else None,
    }


def as_text(facts: dict[str, Any]) -> str:
    title = f"{facts['name']}: {facts['kind']}, {facts['vendor']}, {facts['memory_bytes'] / 1e9:.1f} GB"
    if facts["break_even"] is None:
        return f"{title}\nRun `fastops calibrate` to see from what size it beats the CPU."
    rows = [(op, "none" if size is None else f"{size:,}") for op, size in facts["break_even"].items()]
    return f"{title}\n" + format_table([("operation", "break-even, in float32 values"), *rows], "<>")
