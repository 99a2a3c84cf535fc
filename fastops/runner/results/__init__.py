"""What a run measured, and what follows from it.

kernels       `Report` and `CaseResult`: the samples of a run of kernel cases
environment   the machine, tier, threads and packages of a run
intervals     ratios of times, with confidence intervals
comparison    `compare`, which judges a candidate against a baseline
storage       the JSON format of all results
"""
