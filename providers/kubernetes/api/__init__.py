"""How a cluster's API server is called: kubeconfigs, discovery, and the shapes of answers."""
