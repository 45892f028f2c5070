"""Judging scores and comparing models: back-tests, baselines, search and reports."""
