# The options of `grbray simulate`.
out: s3://my-grbray-bucket/stages/simulate
maps: 1e6
survey: true  # all 200 s maps, as the sweep's networks need; `compact` needs all_windows instead
seed: 0
