"""What the console shows, and who is signed in to it. Nothing here knows of HTML."""
