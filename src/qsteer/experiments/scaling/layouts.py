"""Which CPUs of which nodes a measurement may use."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

# The workers on each node, in the order of `node_cpus`.
Layout = tuple[int, ...]


def node_cpus() -> dict[str, int]:
    """The CPUs of each node that has any, by its id. The largest come first."""
    import ray

    own = ray.get_runtime_context().get_node_id()
    cpus = {n["NodeID"]: int(n["Resources"].get("CPU", 0)) for n in ray.nodes() if n["Alive"]}
    order = sorted(cpus, key=lambda node: (-cpus[node], node != own))
    return {node: cpus[node] for node in order if cpus[node]}


def _doubling(most: int) -> list[int]:
    return sorted({2**power for power in range(most.bit_length())} | {most})


def layouts(cpus: list[int], most: int) -> dict[str, list[Layout]]:
    """Up to `most` workers: on as few nodes as hold them, and then equally on more and more."""
    nodes = min(len(cpus), most)
    each = min(cpus[nodes - 1], most // nodes)

    def packed(workers: int) -> Layout:
        taken = (min(count, workers - sum(cpus[:index])) for index, count in enumerate(cpus))
        return tuple(count for count in taken if count > 0)

    found = {"workers": [packed(count) for count in _doubling(most)]}
    return found | ({"nodes": [(each,) * count for count in _doubling(nodes)]} if nodes > 1 else {})


@contextmanager
def only(layout: Layout, cpus: Mapping[str, int]) -> Iterator[None]:
    """Reserves every other CPU, which steers actors, RLlib's runners and Tune's trials alike."""
    import ray
    from ray.util import placement_group, remove_placement_group

    used = dict(zip(cpus, layout, strict=False))
    spare = {node: left for node in cpus if (left := cpus[node] - used.get(node, 0))}
    if not spare:
        yield
        return
    group = placement_group(
        [{"CPU": count} for count in spare.values()],
        bundle_label_selector=[{"ray.io/node-id": node} for node in spare],
    )
    try:
        ray.get(group.ready())
        yield
    finally:
        remove_placement_group(group)
