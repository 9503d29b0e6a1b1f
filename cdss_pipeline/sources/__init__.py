"""Files and databases in; typed rows and rejections out."""
