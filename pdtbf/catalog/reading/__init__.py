"""What the public may read. Every function takes one `View`, and so sees one snapshot."""
