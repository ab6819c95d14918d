"""What all the rest stands on: storage, folders, errors, devices and compiling."""
