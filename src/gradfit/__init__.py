"""gradfit."""
