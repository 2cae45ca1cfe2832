"""The long flows through a survey that come from outside it, in linear theory."""
