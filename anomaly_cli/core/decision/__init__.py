"""From scores to verdicts, and how good those are."""
