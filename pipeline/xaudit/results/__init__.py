"""The stored form of every number. Reports and checks read nothing else."""
