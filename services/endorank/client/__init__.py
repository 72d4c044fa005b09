"""A typed client of the gateway. Imports neither torch nor Ray."""

from endorank.client.client import Client
from endorank.studies.study import Capture, Segment

__all__ = ["Capture", "Client", "Segment"]
