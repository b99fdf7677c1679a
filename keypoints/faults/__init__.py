"""Which tracked points are wrong. Nothing here knows a body or a name: the recording shows what is usual."""
