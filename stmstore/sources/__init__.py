"""What `follow` polls: growing files, a SQL table, or any function."""
