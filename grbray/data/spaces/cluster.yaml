# Networks of the paper's size, four to a GPU. Copy this file and edit it.
# Each list holds the values to choose from; filters, kernel, stride and pool are chosen for every layer.
family: paper
crop: [30, 40, 50]  # degrees
pixel: [0.5, 1]  # degrees
convolutional_layers: [2, 3, 4, 5]
filters: [10, 20, 32, 40]
kernel: [3, 5, 8, 12]
stride: [1, 2]
pool: [1, 2]
dense_layers: [1, 2]
units: [100, 300, 1000]
epochs: [3, 5, 9]
batch_size: [100, 200, 400]
learning_rate: [0.0003, 0.001, 0.003]
max_multiply_adds: 300000000  # for one map; the paper's network needs 67 million
training_maps: 40000
validation_maps: 40000
gpus_per_trial: 0.25
