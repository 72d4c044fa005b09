"""The rounds of select, compare and retrain, and the models that they yield."""
