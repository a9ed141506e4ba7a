"""How IBM Cloud's services are called: addresses, sign-in, and the shapes of answers."""
