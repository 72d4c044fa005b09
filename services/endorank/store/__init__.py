"""Images and models in an object store; records in SQL."""
