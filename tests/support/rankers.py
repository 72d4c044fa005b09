"""Frames, and a DenseNet small enough for quick tests."""

from endorank.frames.cleaning import clean
from endorank.ranker.card import Network
from support.pictures import picture

FRAMES = [clean(picture(seed, seed % 4)).pixels for seed in range(6)]
SMALL_DENSENET = Network(backbone="densenet", depth=121, dropout=0.2, side=64, passes=4)
