"""What is measured besides the time of a call.

readings    takes the readings that a run asks for, from the next two
counters    Linux's performance counters
memory      resident and peak memory
roofline    the machine's copy bandwidth and multiply-add peak
yardstick   fixed work that shows how busy the machine is
quiet       waits until thread pools have stopped spinning
"""
