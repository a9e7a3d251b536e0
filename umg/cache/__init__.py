"""What is kept on disk between commands, and the hashes and locks that keep it right."""
