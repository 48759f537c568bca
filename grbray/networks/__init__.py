"""Convolutional detectors: their architectures, fitting and scoring."""

import logging
import os

# TensorFlow reads these when it is first imported, which only this package does.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("NO_GCE_CHECK", "true")
logging.getLogger("tensorflow").setLevel(logging.ERROR)
