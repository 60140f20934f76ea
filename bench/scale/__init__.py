"""Whether real crawls slow down or swell as they grow."""
