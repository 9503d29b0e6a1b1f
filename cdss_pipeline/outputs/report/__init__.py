"""The pages that clinicians and patients read."""
