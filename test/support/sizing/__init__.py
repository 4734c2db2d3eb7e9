"""A whole task, for tests alone: estimate each lesion's size. The lowest mean error wins."""
