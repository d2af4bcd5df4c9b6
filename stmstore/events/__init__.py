"""From labelled posts to events, and to the surges of watches."""
