"""Starting Ray, and calling between its deployments."""
