"""Worker threads that let each core score its own part of a batch.

Threads that share every operation wait for each other hundreds of times a batch, so all of them stall
whenever another process takes one core.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch


@cache
def one_thread_each(cores: int) -> ThreadPoolExecutor:
    """A pool of one worker for each core, in each of which torch uses no further threads."""
    workers = ThreadPoolExecutor(cores, thread_name_prefix="core")
    all_started = threading.Barrier(cores)

    def confine_to_one_thread() -> None:
        torch.get_num_threads()  # a thread's first use of torch resets its number, so that must come first
        all_started.wait()  # so that every worker takes one of these tasks
        torch.set_num_threads(1)

    tasks = [workers.submit(confine_to_one_thread) for _ in range(cores)]
    for task in tasks:
        task.result()
    torch.set_num_threads(cores)  # the last call also sets the number for threads yet to come
    return workers
