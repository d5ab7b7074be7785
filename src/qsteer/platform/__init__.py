"""Starting Ray, run folders, actor pools, statistics and the report."""
