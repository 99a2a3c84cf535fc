"""Benchmarks of whole models. The runner holds the clock; a backend only loads, runs and unloads."""
