"""Tables as people save them. What is worth telling the user goes out as a warning."""
