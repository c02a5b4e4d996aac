"""The vm tier: a fresh QEMU microVM for each job, restored from a snapshot."""
