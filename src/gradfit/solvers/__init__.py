"""One driver, which decides when to stop, and the methods, which only propose steps."""
