"""Labelled posts to user tags."""
