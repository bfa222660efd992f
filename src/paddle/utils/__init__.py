"""Small services for programs and libraries."""

from paddle.utils import unique_name as unique_name
from paddle.utils.layers_utils import (
    flatten as flatten,
    is_sequence as is_sequence,
    map_structure as map_structure,
    pack_sequence_as as pack_sequence_as,
)
