"""Records, scopes, merging and the screen. Pure: time and ids are passed in."""
