"""What a program sets up and asks about: dtypes, places, flags and modes."""
