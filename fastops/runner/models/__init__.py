"""Benchmarks of whole models.

runner      `BenchmarkRunner`, which loads, warms up and times a model in this process
processes   the same for several backends that take turns, each in a process of its own
backends    ONNX Runtime, fastops and transformers
results     latencies, load times and memory
"""
