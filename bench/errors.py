class BenchError(Exception):
    """No honest figure can be given. The message names the cause and the remedy."""
