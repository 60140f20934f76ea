"""The rules that need no selectors, scored on saved pages beside trafilatura and extruct."""
