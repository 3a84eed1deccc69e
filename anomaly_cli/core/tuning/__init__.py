"""Labelled rows to figures, thresholds and the best model."""
