"""Raw cells in; typed rows out, each with the problems found in it. Nothing here knows a particular table."""
