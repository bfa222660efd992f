"""The objects that the API is made of: dtypes, places, flags and the tensor handle. Internal."""
