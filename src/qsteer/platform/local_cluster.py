"""A cluster of several nodes on this machine, as private as the embedded Ray.

Each node is a process that runs this file, and ends when its parent does.
"""

import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from qsteer.errors import RunError
from qsteer.platform.cluster import confined

_OBJECT_STORE_BYTES = 2**30
_QUICK_TO_MISS_A_NODE: Any = {"health_check_period_ms": 300, "health_check_initial_delay_ms": 1000}


@dataclass
class LocalCluster:
    """The first node is the head."""

    address: str = ""
    dashboard_url: str = ""
    nodes: list[subprocess.Popen[str]] = field(default_factory=list)

    def add_node(
        self, cpus: int, gpus: int = 0, dashboard: bool = False, under: Sequence[str] = ()
    ) -> subprocess.Popen[str]:
        """Returns once it has joined. `under` is a command to run it in, such as `unshare`."""
        wish = json.dumps([self.address, cpus, gpus, dashboard])
        node = subprocess.Popen(
            [*under, sys.executable, "-m", __name__, wish],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # Ctrl-C is for the parent, which ends the nodes in order.
        )
        self.nodes.append(node)
        if not (node.stdout and (answer := node.stdout.readline())):
            raise RunError("A node of the local cluster did not start.")
        if not self.address:
            self.address, self.dashboard_url = json.loads(answer)
        return node


@contextmanager
def local_cluster(cpus: Sequence[int], dashboard: bool = False) -> Iterator[LocalCluster]:
    """Nodes with so many CPUs each. Within the block, this process and its children may join."""
    cluster = LocalCluster()
    with confined():
        try:
            for count in cpus:
                cluster.add_node(count, dashboard=dashboard)
            yield cluster
        finally:
            for node in reversed(cluster.nodes):
                node.communicate()


def _serve(head: str, cpus: int, gpus: int, dashboard: bool) -> None:
    from ray._private.node import Node
    from ray._private.parameter import RayParams
    from ray._private.utils import write_ray_address

    with ExitStack() as stack:
        parameters = RayParams(
            gcs_address=head or None,
            num_cpus=cpus,
            num_gpus=gpus,
            temp_dir=stack.enter_context(confined(new_token=False)),
            object_store_memory=_OBJECT_STORE_BYTES,
            include_dashboard=dashboard,
            dashboard_port=0,  # type: ignore[arg-type]
            min_worker_port=0,
            max_worker_port=0,
            dashboard_agent_listen_port=0,
            _system_config=None if head else _QUICK_TO_MISS_A_NODE,
        )
        # Any head that ray.init did not start reports that its usage reports are off.
        node = Node(parameters, head=not head, ray_init_cluster=not head, shutdown_at_exit=False)
        stack.callback(node.kill_all_processes, check_alive=False, wait=True)
        # Else a job would join whichever Ray it finds first on this machine.
        write_ray_address(node.gcs_address, node.get_temp_dir_path())
        sys.stdout.write(json.dumps([node.gcs_address, node.webui_url or ""]) + "\n")
        sys.stdout.flush()
        sys.stdin.read()


if __name__ == "__main__":
    _serve(*json.loads(sys.argv[1]))
