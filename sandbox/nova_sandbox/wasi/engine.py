"""The wasmtime configuration, shared by the code that compiles the guest and the code that runs it."""

import wasmtime


def new_engine() -> wasmtime.Engine:
    config = wasmtime.Config()
    config.max_wasm_stack = 2_000_000  # the default traps at a Python depth of 400; 4 MB crashes the host
    config.macos_use_mach_ports = False  # Mach ports do not survive the fork that each job runs in
    return wasmtime.Engine(config)
