# The options of `grbray calibrate`.
out: s3://my-grbray-bucket/stages/calibrate
model: s3://my-grbray-bucket/stages/train
maps: 1e7  # for each level; raise it and submit again to extend the calibration
background: [7.4, 10.4, 13.4]
seed: 0
