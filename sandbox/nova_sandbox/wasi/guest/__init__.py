"""Code that runs inside the sandbox, on the guest's own CPython. Module-level code runs at build time."""
