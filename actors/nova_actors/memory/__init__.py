"""Memory for agents: the store on this machine, the actor that owns it, and what reaches a prompt."""
