"""Plain Python that any layer may use. It imports neither NumPy nor anything else of fastops.

enums      string enums that take their names in any letter case
extras     imports optional packages, and names the extra that provides a missing one
files      replaces a file whole or not at all
progress   the callback through which long measurements report
tables     aligns rows of text into columns
"""
