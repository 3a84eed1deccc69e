"""Support vector data description: its kernels, its solver and the detector."""
