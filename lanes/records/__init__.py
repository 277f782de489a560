"""What is kept: reports for people, in the work tree, and state for later rounds, in the git directory."""
