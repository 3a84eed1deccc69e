"""What people read: summaries, progress and pictures."""
