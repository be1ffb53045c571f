"""LoRA training, through TRL. Its modules need the `train` extra."""

import logging
import os

# These are read as the libraries load. Without the first, TRL reports each trainer that is made.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
# TRL refuses a process that sees several GPUs.
os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
# Some of TRL's warnings quote the row that they concern.
logging.getLogger("trl").setLevel(logging.ERROR)
