"""Comparisons in, a model out."""
