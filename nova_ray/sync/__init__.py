"""Memories, the Taste Vault and saved workflows, copied between a user's own devices through signed logs."""

FOLDER = "sync-1"  # in NOVA_HOME. The number is the version of all that is in it, and of what devices speak
WORKFLOWS = "workflows"
