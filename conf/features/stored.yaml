# Features read from files.
kind: stored
