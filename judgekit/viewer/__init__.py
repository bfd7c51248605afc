"""`judgekit view`: the pages of runs, served on loopback, with answers saved straight into them."""
