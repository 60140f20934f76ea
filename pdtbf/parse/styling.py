"""What an element's `class` and `style` say, for the rules that read a page with no style sheet."""

import re

# The words of a name such as `salePrice` or `sale-price`.
NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.I)
