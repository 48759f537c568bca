"""A process uses a GPU only after it has claimed one, whatever its machine holds."""

from grbray.errors import GrbrayError

_claimed = False


class NoGpu(GrbrayError):
    """TensorFlow sees no GPU. Trying again would not help."""


def claim_gpu() -> None:
    """Fails where TensorFlow sees none: it would silently carry on with one CPU thread."""
    global _claimed
    import tensorflow as tf

    if not tf.config.list_physical_devices("GPU"):
        raise NoGpu(
            "a worker was given a GPU that TensorFlow cannot see: install grbray[gpu] and NVIDIA's driver, "
            "and start any container with --gpus all; or give --device cpu"
        )
    # TF32 keeps ten bits of each factor, which moves scores by more than the margin for ties.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    _claimed = True


def has_gpu() -> bool:
    return _claimed
