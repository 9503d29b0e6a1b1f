"""The rules by which well-formed input is not believed, and what a person has accepted."""
