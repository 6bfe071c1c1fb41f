"""File formats and in-memory frames, each as a `TableSource`."""
