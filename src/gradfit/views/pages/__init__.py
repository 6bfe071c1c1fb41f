"""The HTML pages. Each is one file with its pictures, style and scripts inside."""
