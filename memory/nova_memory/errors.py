class MemoryStoreError(Exception):
    """Bad input, or a store that cannot be used. The message gives the cause and the next step."""
