# The options of `grbray scan`.
out: s3://my-grbray-bucket/stages/scan
archive: s3://my-grbray-bucket/archive
redraws: 10
