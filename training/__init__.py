"""Fitting a network to a dataset and exporting it as a bundle."""
