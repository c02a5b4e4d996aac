"""The WASI tier: CPython on wasmtime."""
