"""What verify, bench, cost and explain need for point clouds."""
