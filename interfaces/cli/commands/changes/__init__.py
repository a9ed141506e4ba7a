"""The commands that check, plan or change something in the cloud."""
