"""The graph of steps, and running it with its checks."""
