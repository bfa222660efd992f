"""The high-level API: `Model`, its callbacks, and tables that describe a network."""

from paddle.hapi import callbacks as callbacks
from paddle.hapi.dynamic_flops import flops as flops
from paddle.hapi.model import Model as Model
from paddle.hapi.model_summary import summary as summary
