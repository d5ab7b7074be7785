"""Finds out, before any work is sent, whether a cluster's nodes can take part in a run."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version

from qsteer.errors import InputError, one_line
from qsteer.formats.atomic import partial_name, write_text
from qsteer.formats.locations import Location

_CURE = (
    "Give --out a folder that every node mounts at the same path, or an s3:// address "
    "for which every node has the keys."
)


@dataclass(frozen=True)
class NodeCheck:
    release: str
    mark: Location | None  # a file that the driver has just written to the run's folder

    def complaint(self) -> str:
        """Run on a node: why it cannot take part, or nothing."""
        node = f"A worker on {socket.gethostname()}"
        if (own := version("qsteer")) != self.release:
            return f"{node} has qsteer {own}, and this is {self.release}. Install the same on both."
        if not self.mark:
            return ""
        folder = self.mark.parent
        try:
            if not self.mark.exists():
                return f"{node} cannot see {folder}. {_CURE}"
            write_text(reply := folder / partial_name(), "")
            reply.unlink()
        except OSError as error:
            return f"{node} cannot use {folder} ({one_line(error)}). {_CURE}"
        return ""

    def ask_every_node(self) -> None:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        ask = ray.remote(num_cpus=0, max_retries=0)(NodeCheck.complaint)
        answers = {
            node["NodeID"][:8]: ask.options(
                name="Checking the node",
                scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False),
            ).remote(self)
            for node in ray.nodes()
            if node["Alive"] and {"CPU", "GPU"} & set(node["Resources"])
        }
        for node, answer in answers.items():
            try:
                complaint = ray.get(answer)
            except ray.exceptions.RayTaskError as error:
                complaint = (
                    f"The node {node} cannot run qsteer. Install it there. {one_line(error)}"
                )
            except ray.exceptions.RayError:  # It has died since.
                continue
            if complaint:
                raise InputError(complaint)


@contextmanager
def node_check(folder: Location | None) -> Iterator[NodeCheck]:
    """The check for workers that will write to `folder`, or to none."""
    # A new name, since a node may well have an older folder of its own at the same path.
    mark = folder / partial_name() if folder else None
    if mark:
        write_text(mark, "")
    try:
        yield NodeCheck(version("qsteer"), mark)
    finally:
        if mark:
            with suppress(OSError):
                mark.unlink()
