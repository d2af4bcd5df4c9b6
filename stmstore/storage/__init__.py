"""Schema, transactions, queries and checkpoints: the only place with SQL."""
