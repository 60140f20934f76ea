"""How many pages one master can handle, measured with clients that fetch nothing."""
