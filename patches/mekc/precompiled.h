// The main file of a precompiled header. Clang includes all that it needs implicitly.
