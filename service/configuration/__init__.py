"""The file that MOORAGE_CONFIG names."""
