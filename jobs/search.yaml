# The options of `grbray search`.
out: s3://my-grbray-bucket/stages/search
files: [s3://my-grbray-bucket/archive/triggers.ecsv]
archive: s3://my-grbray-bucket/archive
model: s3://my-grbray-bucket/stages/train
