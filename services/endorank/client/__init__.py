"""A typed client of the gateway. Imports neither torch nor Ray."""

from endorank.client.client import Client
from endorank.frames.capture import Capture, Segment

__all__ = ["Capture", "Client", "Segment"]
