"""What a report on one file of results holds, whatever its format."""

from fastops.runner.models.results import ModelReport
from fastops.runner.reports import tables
from fastops.runner.reports.tables import Results, Table
from fastops.runner.results import storage
from fastops.runner.results.comparison import compare
from fastops.runner.results.kernels import Report

METHOD = (
    "A speedup is the other backend's time over the first one's, from interleaved samples at equal threads, "
    "on checked results, with both sides allocating their output. Brackets hold its 95% confidence interval; "
    "a case counts as slower when all of that lies below 1. Times are medians. A share of a limit can pass "
    "100% where a method skips some of the nominal work, as Winograd's does, or finds its data in a cache."
)


def load_results(path: storage.PathLike) -> Results:
    results: Results = storage.read(path, {"kernels": Report, "models": ModelReport})
    return results


def tables_of(results: Results, brief: bool = False) -> list[Table]:
    """Return the tables of a report, without that of the single cases if `brief`."""
    if isinstance(results, ModelReport):
        timed = [one for one in results.results if one.runs]
        title = f"Compared with {''.join(one.backend_name for one in timed[:1])}"
        return [tables.models(results), *(tables.changes(compare(timed[0], one), title) for one in timed[1:])]
    found = [tables.summary(results), tables.shares(results), tables.losses(results)]
    return [table for table in found + ([] if brief else [tables.cases(results)]) if table.rows]


def printable(text: str) -> str:
    """Replace control characters with spaces, since results may come from anywhere."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
