"""The RGS database in; raw cells out."""
