import os

# A small disk is mounted where only the soak sees it.
APART = ["unshare", "--mount", *["--map-root-user"] * (os.getuid() != 0)]
