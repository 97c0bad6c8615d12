"""The recorded examples, the lesson and the static site."""
