"""Running untrusted code under limits."""
