"""The named random states, under another path that libraries import them from."""

from paddle.distributed.fleet.layers.mpu.random import (
    RNGStatesTracker as RNGStatesTracker,
    get_rng_state_tracker as get_rng_state_tracker,
    model_parallel_random_seed as model_parallel_random_seed,
)
