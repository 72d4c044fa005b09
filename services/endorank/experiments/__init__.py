"""Training and simulated campaigns on a data set whose grades are known."""
