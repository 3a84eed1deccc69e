"""The files that we keep, and writing them whole or not at all."""
