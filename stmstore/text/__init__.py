"""Raw text to keywords, hashtags and mentions."""
