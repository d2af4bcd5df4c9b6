"""From anything that a caller passes, or a file holds, to checked posts."""
