"""Judging a file of scores: information coefficients, diagnostics and two back-tests."""
