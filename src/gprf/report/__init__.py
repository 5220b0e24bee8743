"""Self-contained HTML reports. Each has its own module, so that importing one loads no other."""
