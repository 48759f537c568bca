# The options of `grbray simulate`.
out: s3://my-grbray-bucket/stages/simulate
maps: 1e6
survey: true  # spans the exposures and backgrounds that a compact network must serve
seed: 0
