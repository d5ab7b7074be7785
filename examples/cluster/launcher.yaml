# For Ray's cluster launcher on AWS. Build a wheel with `pip wheel --no-deps -w dist .`, put a
# token in ~/.ray/auth_token with `ray get-auth-token --generate`, and from the repository's root:
#   ray up examples/cluster/launcher.yaml
#   ray dashboard examples/cluster/launcher.yaml      # forwards port 8265 to this machine
# Then submit job.toml to http://127.0.0.1:8265. The nodes' role must be able to write the bucket.
cluster_name: qsteer
max_workers: 4

provider:
  type: aws
  region: us-west-2

auth:
  ssh_user: ubuntu

docker:
  image: rayproject/ray:2.61.0-py311-cpu
  container_name: ray
  run_options:
    - --env RAY_AUTH_MODE=token
    - --env RAY_USAGE_STATS_ENABLED=0
    - --env RAY_USAGE_STATS_REPORT_URL=nowhere  # Else the head reports that reports are off.
    - --env AWS_EC2_METADATA_DISABLED=false  # The nodes take their S3 keys from their role.

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # It runs only the driver.
    node_config: {InstanceType: m7a.xlarge}
  worker:
    min_workers: 4
    max_workers: 4
    resources: {}
    node_config: {InstanceType: c7a.4xlarge}

file_mounts:
  ~/dist: dist
  ~/.ray/auth_token: ~/.ray/auth_token

setup_commands:
  - pip install ~/dist/qsteer-*.whl

head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
