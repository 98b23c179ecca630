"""Every form in which costs may be given, and the arrays that they become."""
