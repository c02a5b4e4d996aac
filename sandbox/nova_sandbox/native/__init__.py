"""The tiers that run native programs: bubblewrap, and gVisor."""
