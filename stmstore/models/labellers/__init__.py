"""From counts to a post's mixture of topics. No sampling enters, so one text has one answer."""
