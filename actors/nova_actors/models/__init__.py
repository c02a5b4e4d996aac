"""Language models: requests and replies, settings, prices, and each provider's protocol."""
