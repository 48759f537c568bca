# The options of `grbray run`.
out: s3://my-grbray-bucket/paper
preset: paper
seed: 0
