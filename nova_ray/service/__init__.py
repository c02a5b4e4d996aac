"""What the commands and the servers have in common: starting runs, following them, and handing them on."""
