"""The providers' HTTP protocols. Only the gateway imports these."""
