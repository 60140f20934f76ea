"""One reader for each kind of source. A reader returns a whole `Scan`, or raises `ScanError`."""
