"""Tools for motion that has no faults: stabilizing, the ground, planted feet, targets, limits and smoothing.

Needs numpy only. Each function takes a `TakeAnalysis` and returns patches. `table` offers them as tools, and `recipe`
says which of those a take needs.
"""
