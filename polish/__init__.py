"""Changes that the animator asks for, on motion that has no faults: targets, planted feet, limits and smoothing.

Needs numpy only. Each function takes a `TakeAnalysis` and returns patches.
"""
