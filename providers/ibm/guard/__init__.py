"""What `moorage guard` knows of the calls that IBM's Terraform provider makes."""
