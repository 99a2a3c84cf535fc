"""Selects kernel cases, checks their results and times them.

config, ids   the settings of a run, and lists of case ids
plugins       users' cases and backends
framework     `Framework`, the entry point
schedule      the order of visits, and when a case has enough samples
trial         one case on all backends
checking      compares a result with the right one
errors        exceptions as one line of text

`Framework.run` makes a `Schedule`, which visits each case's `Trial` in turn. The first visit checks the
results, and every visit adds interleaved samples. The schedule then gathers them in a `Report`.
"""
