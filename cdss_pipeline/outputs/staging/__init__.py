"""Writing a week's plans to the RGS database: whole, once, and never over a clinician's work."""
