"""`moorage guard`: a loopback gateway that gives Terraform's provider once-only writes."""
