"""The Numba kernels. They release the GIL and are cached on disk."""
