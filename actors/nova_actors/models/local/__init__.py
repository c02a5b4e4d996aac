"""The embedded model: fetched, converted and served on this machine."""
