"""Signs a finished run, verifies it, and decides whether its model may be deployed.

A sign-off is a reviewer's statement, which approves or rejects a run, together with an SSH
signature of that statement. The statement names the hash of the run's manifest, and the manifest
has the hash of every other file, so one signature covers the whole run.

- `signoff.py` writes a sign-off, and `ssh.py` has every call of ssh-keygen.
- `verify.py` checks a run's files and sign-offs.
- `approval.py` says which sign-offs are still in force.
- `gate.py` decides whether those are enough to deploy a model.
"""
