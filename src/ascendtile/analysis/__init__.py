"""Questions about the IR that several passes ask. Nothing here changes a kernel."""
