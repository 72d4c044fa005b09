"""The product's parts, put together once for every door."""

from endorank.platform.parts import Platform

__all__ = ["Platform"]
