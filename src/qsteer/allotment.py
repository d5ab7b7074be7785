"""Keeps a process within the processors that it was given."""

import os
import sys

_THREAD_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def usable_cores() -> int:
    """Those that Ray gave this task, or else those that the process may run on."""
    ray = sys.modules.get("ray")
    if ray and ray.is_initialized() and ray._private.worker.global_worker.mode == ray.WORKER_MODE:
        return max(1, int(ray.get_runtime_context().get_assigned_resources().get("CPU", 1)))
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def keep_to_allotment() -> None:
    """In a Ray actor: one thread in each library, and no GPU but its own.

    Ray leaves alone a thread count that the node's environment sets, and shows every GPU to an
    actor that asked for none. qsteer's Numba kernels never start threads.
    """
    import ray
    from threadpoolctl import threadpool_limits

    os.environ.update(dict.fromkeys(_THREAD_COUNTS, "1"))  # for the libraries yet to load
    threadpool_limits(1)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    if not ray.get_gpu_ids():
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
