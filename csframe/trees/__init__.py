"""Trees from any library as flat arrays, and the kernels that walk them."""
