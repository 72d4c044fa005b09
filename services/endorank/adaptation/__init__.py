"""A model at another site: how well it agrees with that site's grades, and its calibration to them."""
