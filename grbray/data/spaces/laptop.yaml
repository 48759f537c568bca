# Compact networks, small enough to try hundreds on two cores. Copy this file and edit it.
# Each list holds the values to choose from; filters, kernel, stride and pool are chosen for every layer.
family: compact
crop: [16, 20, 24, 28, 32]  # degrees
pixel: [0.5, 1, 2]  # degrees
convolutional_layers: [1, 2, 3]
filters: [2, 4, 8, 16]
kernel: [2, 3, 4, 6]
stride: [1, 2, 3, 4]
pool: [1]
dense_layers: [1, 2]
units: [8, 16, 32, 64]
epochs: [3, 6, 9]
batch_size: [128, 256]
learning_rate: [0.001, 0.002, 0.004, 0.008, 0.016]
max_multiply_adds: 100000  # for one map
training_maps: 12800
validation_maps: 9000
gpus_per_trial: 0.1  # where the cluster has GPUs
