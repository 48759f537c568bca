"""What differs between instruments, behind one protocol."""
