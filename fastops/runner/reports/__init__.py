"""Results for people to read.

tables                 results as rows of plain strings
document               which tables a report holds, whatever its format
text, markdown, page   those tables for a terminal, as Markdown and as HTML
charts                 speedup bars, the roofline plot and latencies, as SVG
"""
