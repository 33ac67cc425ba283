"""At which rhythms the links act."""
