"""The classes of `sharding.group_sharded_parallel`."""
