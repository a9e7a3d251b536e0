"""The page of `umg view`."""
