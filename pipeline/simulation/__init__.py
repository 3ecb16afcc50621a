"""Simulates replicates.

`dataset` holds `simulate`, and `driver` cuts the replicates into batches. `samplers` hands those to the
folder of the policy's kind of rule, whose kernel takes random numbers from `draws` and fills the `recorder`.
"""

from pipeline.lazy import lazy_names

__getattr__, __dir__, __all__ = lazy_names(
    __name__,
    {
        "checkpoints": ["checkpoint_grid"],
        "dataset": ["simulate"],
        "driver": ["SAMPLER_VERSION", "sample_paths"],
        "limits": ["OutOfRoom"],
        "recorder": ["Paths"],
        "samplers": ["seconds_per_replicate"],
        "watch": ["TooSlow"],
    },
)
