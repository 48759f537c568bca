# The options of `grbray train`.
out: s3://my-grbray-bucket/stages/train
data: s3://my-grbray-bucket/stages/simulate
architecture: s3://my-grbray-bucket/stages/sweep  # or compact, or paper
workers: 1
seed: 0
