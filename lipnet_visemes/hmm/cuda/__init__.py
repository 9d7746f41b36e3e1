"""The Triton kernels. Nothing here waits for the GPU, until the best paths are fetched."""
