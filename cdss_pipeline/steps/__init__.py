"""Each asset as a plain function that reads its upstream tables and calls a formula."""
