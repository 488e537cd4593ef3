"""Small Relay programs that measure the VM itself, with their inputs and Python twins."""
