"""gradfit beside its peers, on made-up data. Run `make bench`, or `python -m benchmarks NAME`."""
