"""The compiled loops, and when to use them. Each loads on first use."""
