"""One flat form for every library's trees, and exact kernels on it."""
