"""These tests expect a processor's precision and random numbers, so a CUDA GPU is hidden.

benchmarks/entry_devices.py is what tries a GPU.
"""

import os

os.environ["CUDA_VISIBLE_DEVICES"] = ""
