"""Injects faults into real crawls, then compares their records with what the site served.

It drives the command and MongoDB with the tests' own helpers, so it needs the `dev` extra.
"""
