"""Jobs whose results people look at and correct: what the page and the HTTP API stand on."""
