"""What people and scripts read: rows, summaries, progress and pictures."""
