"""The publisher: reads every enabled source, and commits them as one snapshot or not at all."""
