"""Training a model from a data set, with no service: its pairs beforehand, and its assessment afterwards."""
