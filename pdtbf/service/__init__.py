"""The master's answers: who is registered, who gets which work, and when an upload counts as stored."""
