"""The regression as mathematics: passes over the rows, their moments, and objectives."""
