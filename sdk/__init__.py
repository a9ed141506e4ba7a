"""What a provider is written against: kinds, actions and their steps. Not public yet."""
