"""Why a plan is as it is: a revision's published rows and its own input, put into sentences."""
