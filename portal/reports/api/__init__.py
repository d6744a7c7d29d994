"""Sign-out and signed reports over REST. The report form on the review screen uses the same calls."""
