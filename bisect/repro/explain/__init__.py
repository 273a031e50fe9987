"""What differs between the last good trial and the first bad one."""
