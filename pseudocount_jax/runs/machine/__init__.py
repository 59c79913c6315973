"""What a run needs of its process: back ends, other hosts and signals."""
