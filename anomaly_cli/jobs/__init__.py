"""What the commands do with files, as functions that run here or on a cluster worker."""
