"""What a fit leaves behind: its figures, its predictions and its file."""
