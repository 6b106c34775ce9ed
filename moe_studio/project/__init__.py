"""Project files, which store the whole state of the user's work in one .moe file."""
