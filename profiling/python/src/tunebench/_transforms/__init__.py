"""What each setting does to a module or to the process. _configure.py puts them in order."""
