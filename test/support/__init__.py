"""What tests and benchmarks share: simulated data, slow references and a way to run commands."""
