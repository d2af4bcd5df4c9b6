"""The topic model and its parts: arrays in, arrays out. Start with `online.py`."""
