"""Text, model and tagger joined up, with no database. The store and the estimators run this."""
