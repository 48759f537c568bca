# The options of `grbray sweep`.
out: s3://my-grbray-bucket/stages/sweep
trials: 700
space: laptop  # compact networks; `cluster` holds networks of the paper's size
seed: 0
