"""One part of a batch for each core.

Threads that share every operation wait for each other hundreds of times a batch, so all of them stall
whenever another process takes one core.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch


@cache
def one_thread_each(cores: int) -> ThreadPoolExecutor:
    """Workers in which torch uses no further threads."""
    workers, all_started = ThreadPoolExecutor(cores, "core"), threading.Barrier(cores)

    def confine(_: int) -> None:
        torch.get_num_threads()  # a thread's first use of torch would undo the next line
        all_started.wait()
        torch.set_num_threads(1)

    list(workers.map(confine, range(cores)))
    torch.set_num_threads(cores)  # the last call also sets the number for threads yet to come
    return workers
