"""The batch pipeline, the loop that keeps it fed, and the loop's sources."""
