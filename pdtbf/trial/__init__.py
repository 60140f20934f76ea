"""`pdtbf try`: one page through a task's rules, with nothing stored."""
