"""Our matrices are small, so BLAS's own threads would only wait for each other."""

import numpy  # noqa: F401  loads the library that is to be limited
from threadpoolctl import ThreadpoolController

on_one_thread = ThreadpoolController().wrap(limits=1, user_api="blas")
