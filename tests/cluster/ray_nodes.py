"""Two Ray nodes of one CPU each, until this process is ended: ray_nodes.py PORT [JOB_SERVER_PORT].

`ray start` would add a second node only with the switch off that keeps Ray on loopback.
"""

import signal
import sys

from ray.cluster_utils import Cluster

port, *job_port = sys.argv[1:]
node = {"num_cpus": 1, "object_store_memory": 100 << 20, "node_ip_address": "127.0.0.1"}
job_server = {"dashboard_host": "127.0.0.1", "dashboard_port": int(job_port[0])} if job_port else {}
cluster = Cluster()
cluster.add_node(**node, **job_server, include_dashboard=bool(job_port), gcs_server_port=int(port))
cluster.add_node(**node)
print("both nodes are up", flush=True)
signal.pause()
