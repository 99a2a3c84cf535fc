import base64
import re
import xml.etree.ElementTree as ET
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from fastops.runner import CaseResult, Status
from fastops.runner.reports import tables
from fastops.runner.reports.markdown import as_markdown
from fastops.runner.reports.page import as_page
from fastops.runner.reports.text import results_as_text
from tests.toys import report_of, timed

pytestmark = pytest.mark.native

HOSTILE = r"_<script>x</script>|*a* [b](c) `d` $\e$ &amp;"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.sources = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def sample(name="small", peer="peer"):
    rng = np.random.default_rng(0)
    times = [(name, "ours", 1e-3), (name, peer, 8e-3), ("large", "ours", 2.0), ("large", peer, 1.0)]
    return report_of(*(replace(timed(*one, rng), group=name) for one in times))


def test_the_tables_say_what_was_measured():
    report = sample()
    first, second = tables.cases(report).rows[:2]
    assert re.fullmatch(r"(1.0\d ms|99\d us) (20.\d|19.9) GFLOP/s 20% of peak ", " ".join(first[3:]))
    assert re.fullmatch(r"(8.0|7.9)\dx \(7.\d\d-8.\d\d\)", second[-1])
    ((peer, group, count, mean, *_, slower),) = tables.summary(report).rows
    assert (peer, group, count, slower) == ("peer", "small", "2", "1")
    assert float(mean[:-1]) == pytest.approx(2, abs=0.02)
    assert [row[0] for row in tables.losses(report).rows] == ["large"]


def test_failures_and_unavailable_counters_are_shown():
    result = CaseResult("a", "x", Status.PASSED, (1.0,), {"cpu_time": 0.5}, {"cycles": "no such luck"})
    report = report_of(result, CaseResult("b", "x", Status.FAILED, error="boom\x1b[2J"))
    for text in (results_as_text(report), as_markdown([report], "T"), as_page([report], "T")):
        for expected in ("500 ms", "cycles is unavailable: no such luck", "FAILED b on x: boom", "unchecked"):
            assert expected in text
        assert "\x1b" not in text
    assert tables.cases(report).rows[0][-1] == "unavailable"


def test_a_terminal_gets_short_lines_and_a_pipe_whole_rows():
    name = "ndimage/gaussian_filter@shape=1080x1920x3:dtype=float32:sigma=2:axes=0,1"
    report = replace(sample(name), results=tuple(replace(one, group="g") for one in sample(name).results))
    assert results_as_text(report).count(name) == 2
    table = results_as_text(report, terminal=True).split("\n\n")[1]
    assert table.count(name) == 1
    assert max(map(len, table.splitlines())) <= 80


def test_names_stay_text_in_markdown():
    from markdown_it import MarkdownIt

    page = Page(MarkdownIt().enable("table").render(as_markdown([sample(HOSTILE, HOSTILE)], HOSTILE)))
    assert page.tags == {"h1", "h2", "h3", "p", "code", "table", "thead", "tbody", "tr", "th", "td"}
    assert page.texts.count(HOSTILE) == 9


def test_the_page_is_self_contained_and_names_stay_text():
    page = Page(as_page([sample(HOSTILE, HOSTILE)], HOSTILE))
    assert "script" not in page.tags
    assert page.texts.count(HOSTILE) == 10
    bars, roofline = (
        list(ET.fromstring(base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"))).itertext())
        for source in page.sources
    )
    assert HOSTILE in bars
    assert "2.0x" in bars
    assert {"Roofline", "ours, float32"} <= set(roofline)
