"""What every layer uses: dtypes, dimensions, errors, settings and thread state."""
