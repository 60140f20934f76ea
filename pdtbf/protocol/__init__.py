"""The TCP protocol between the master and its clients. docs/protocol.md is the contract."""
