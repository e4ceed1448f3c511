"""The five studies. They never import each other."""
