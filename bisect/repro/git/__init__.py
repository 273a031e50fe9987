"""Every use of git. No call writes to a user's repository, whatever this process has inherited."""
