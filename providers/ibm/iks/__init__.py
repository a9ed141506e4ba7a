"""IBM Cloud Kubernetes Service (IKS): clusters, worker pools, zones and add-ons."""
