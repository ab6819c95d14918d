"""What people look at: the pages of `review` and `serve`, whose files are in `static/`, and the reports."""
