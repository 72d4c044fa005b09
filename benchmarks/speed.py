"""endorank and its peers in turn, on the same real frames.

benchmarks/run speed FOLDER_OF_STILLS [models] [jpeg] [training] [serving] [transport] [latency]
"""

import sys
from importlib import import_module

# Imported only when asked for, so that the first three run on a machine without Ray.
PARTS = dict.fromkeys(["models", "jpeg", "training"], "in_process") | dict.fromkeys(
    ["serving", "transport", "latency", "ours_alone"], "served"
)
for part in sys.argv[2:] or list(PARTS)[:-1]:
    print(f"\n# {part}")
    getattr(import_module(PARTS[part]), part)()
