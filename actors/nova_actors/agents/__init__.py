"""What an agent is, and the actor behind it."""
