"""What bench/compare and bench/everyday are made of."""
