"""A descent in motion: its frames, the panels on which they play, and the GIF."""
