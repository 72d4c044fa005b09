"""The one path from encoded bytes to a cleaned frame. Needs no model and no torch."""
