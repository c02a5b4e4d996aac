"""The way of a call from a run to a provider: routed, capped, cached, and made by the gateway."""
