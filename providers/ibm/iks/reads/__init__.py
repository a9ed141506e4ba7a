"""What the service says about clusters, pools and worker nodes, as typed values."""
