"""The pool of frames, the questions about them, and what raters answered."""
