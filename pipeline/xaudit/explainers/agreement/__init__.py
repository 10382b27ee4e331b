"""Where the methods agree. It reads their records only, so it needs no stage."""
