"""Images, points and areas on the Earth."""
