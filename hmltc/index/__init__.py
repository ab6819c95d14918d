"""The index: versions that never change once written, and a pointer to the current one."""
