"""Join the core to the database: take posts in, label them, keep the model. See `writer.py`."""
