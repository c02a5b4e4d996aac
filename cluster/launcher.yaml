# For Ray's cluster launcher, on AWS. Push the image of cluster/Dockerfile and put its name below. Then:
#   export RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
#   ray get-auth-token --generate && ray up launcher.yaml && ray dashboard launcher.yaml
# Keys go in ~/nova-keys.env on the head, as NAME=VALUE lines. Run `ray up` again after changing them.
cluster_name: nova
max_workers: 10
idle_timeout_minutes: 5
provider: {type: aws, region: us-west-2}
auth: {ssh_user: ubuntu}
file_mounts: {"~/.ray/auth_token": "~/.ray/auth_token"}
initialization_commands:
  - touch ~/nova-keys.env && chmod 600 ~/nova-keys.env && mkdir -p ~/nova-home
docker:
  image: nova-ray:latest
  container_name: nova
  head_run_options: ["--env-file=/home/ubuntu/nova-keys.env", "--volume=/home/ubuntu/nova-home:/data"]
  # bubblewrap makes namespaces and mounts a /proc.
  worker_run_options: ["--security-opt=seccomp=unconfined", "--security-opt=apparmor=unconfined", "--security-opt=systempaths=unconfined"]
head_node_type: head
available_node_types:
  head:
    node_config: {InstanceType: m6i.xlarge}
    resources: {}
  worker:
    node_config: {InstanceType: m6i.large}
    resources: {}
    min_workers: 1  # agents reserve no CPU, so only your own steps make this type grow
    max_workers: 2
  sandbox:
    node_config: {InstanceType: c6i.2xlarge}
    resources: {CPU: 0, sandbox: 1000, sandbox-process: 1000, sandbox-wasi: 1000}
    labels: {nova.role: sandbox}
    min_workers: 0
    max_workers: 8
setup_commands: []
head_setup_commands: ["pip install --user boto3"]
head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
