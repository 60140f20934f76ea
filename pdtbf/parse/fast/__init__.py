"""Answers a task's selectors without building the page's tree, where that cannot change the answer.

`plan` decides which tasks qualify, reading their selectors with `paths`. On a page, `scan` proves that the
tree would keep the source's order and collects the links; `locate` finds the elements that selectors start
from; `nesting` proves that each one's subtree is what its source says. Whatever cannot be proved raises
`Unsure`, and the page takes the tree path.
"""
