"""The HTTP API and the page. They call `review`, and hold no logic of their own."""
