"""Tables, read as people save them and written safely."""
