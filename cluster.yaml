# `ray up cluster.yaml` on AWS. docs/cluster.md says what to create first, and which values to replace.
cluster_name: grbray
auth_mode: token
max_workers: 100
upscaling_speed: 10
idle_timeout_minutes: 5

provider:
  type: aws
  region: eu-west-1
  cache_stopped_nodes: false  # spot instances cannot be stopped

auth:
  ssh_user: ubuntu

docker:
  container_name: grbray
  image: 000000000000.dkr.ecr.eu-west-1.amazonaws.com/grbray:cpu
  run_options: ["--ulimit nofile=65536:65536", "--env AWS_DEFAULT_REGION=eu-west-1"]

initialization_commands:
  - >-
    aws ecr get-login-password --region eu-west-1
    | docker login --username AWS --password-stdin 000000000000.dkr.ecr.eu-west-1.amazonaws.com

head_node_type: head
# Jobs read each type's `resources` and `max_workers` to learn what the cluster can scale to.
available_node_types:
  head:
    resources: {CPU: 0}  # it runs drivers only
    max_workers: 0
    node_config:
      <<: &machine
        ImageId: ami-00000000000000000  # an Ubuntu image with Docker, the AWS CLI and NVIDIA's container toolkit
        MetadataOptions: {HttpTokens: required}
        BlockDeviceMappings:
          - DeviceName: /dev/sda1
            Ebs: {VolumeSize: 150, VolumeType: gp3}
      InstanceType: m6i.xlarge
      IamInstanceProfile: {Name: grbray-head}
  cpu:
    resources: {CPU: 16}
    min_workers: 0
    max_workers: 92
    node_config:
      <<: &spot_worker
        <<: *machine
        InstanceMarketOptions: {MarketType: spot}
        IamInstanceProfile: {Name: grbray-worker}
      InstanceType: m6i.4xlarge
  gpu:
    resources: {CPU: 8, GPU: 1}
    min_workers: 0
    max_workers: 8
    docker:
      worker_image: 000000000000.dkr.ecr.eu-west-1.amazonaws.com/grbray:gpu
      worker_run_options: ["--gpus all"]  # Ray adds only --runtime=nvidia, which by itself passes on no GPU
    node_config:
      <<: *spot_worker
      InstanceType: g5.2xlarge

# The image holds everything. Left out, these would take Ray's defaults, which install packages.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

# The dashboard listens on the head's loopback; `ray dashboard cluster.yaml` reaches it through SSH.
head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
