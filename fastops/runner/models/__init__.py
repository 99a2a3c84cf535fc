"""Benchmarks of whole models.

runner      `BenchmarkRunner`, which loads, warms up and times a model in this process
processes   the same for several backends that take turns, each in a process of its own
backends    ONNX Runtime, fastops, OpenVINO (in `openvino_session`) and transformers
decoding    generates tokens from an ONNX file
shapes      the shapes that each iteration takes from the ranges, and noise of those shapes
results     latencies, load times and memory
"""
