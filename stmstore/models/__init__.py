"""Arrays in, arrays out: the window, the Gibbs samplers and the life of topics."""
