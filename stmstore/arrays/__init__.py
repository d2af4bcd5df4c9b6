"""Array containers, and how kernels are compiled. Nothing here knows of posts or topics."""
