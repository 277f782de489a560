"""Views of a `Review`. Each keeps other people's text inert in its own medium."""
