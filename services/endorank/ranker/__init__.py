"""The network that gives a frame its score, and the folder that it is kept in."""
