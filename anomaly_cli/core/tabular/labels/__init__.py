"""Learning from labelled anomalies."""
