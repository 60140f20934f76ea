"""`pdtbf catalog demo`: a whole catalog of made-up shops, on loopback."""
