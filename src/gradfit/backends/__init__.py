"""What differs between dense, sparse, GPU and Dask data, and the compiled kernels."""
