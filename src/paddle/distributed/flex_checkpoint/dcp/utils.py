"""Names for libraries that import them."""

from paddle._core.absent import absent

flatten_state_dict = absent(
    f"{__name__}.flatten_state_dict", "Paddle's own steps of saving and loading"
)
merge_state_dict_metadata = absent(
    f"{__name__}.merge_state_dict_metadata", "Paddle's own steps of saving and loading"
)
