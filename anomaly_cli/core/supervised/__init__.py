"""Learning from rows that are labelled anomalous."""
