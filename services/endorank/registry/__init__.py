"""The models that can be served: how each did, what it learnt from, and which one is served."""
