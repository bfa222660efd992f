"""Small services for programs and libraries."""

from paddle.utils import unique_name as unique_name
