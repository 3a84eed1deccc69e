"""From training rows to a model: samples, folds and the search."""
