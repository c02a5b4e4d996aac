"""Code that runs inside the sandbox, on another Python, 3.10 or later.

In the WASI guest, module-level code runs at build time.
"""
