"""DATA: images on disk, with whatever grades, patients and splits their owner has."""
