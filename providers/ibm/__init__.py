"""IBM Cloud: the Kubernetes Service, its Ingress, and VPC."""
