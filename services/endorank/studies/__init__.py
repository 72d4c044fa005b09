"""A study, from its frames to its curve."""
