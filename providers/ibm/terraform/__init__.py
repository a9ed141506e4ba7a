"""Living beside Terraform: stacks from its JSON, and HCL for the way back."""
