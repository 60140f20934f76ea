"""From a fetched page to an upload: its records, its new links, and their batching."""
