"""A web crawler that uses every core and loses nothing when it is killed.

Only the names exported here are public. Everything in the submodules may change between releases.
"""

__version__ = "0.1.0"
