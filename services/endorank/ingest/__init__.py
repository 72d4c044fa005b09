"""A user's files on their way in: to be scored, to join the pool, or as answers."""
