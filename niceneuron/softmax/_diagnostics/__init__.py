"""Whether to believe a fit: quick checks that `fit` makes, and the fuller table.

docs/diagnostics.md gives each check's method.
"""
