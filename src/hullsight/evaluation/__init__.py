"""Scoring detections against labels, and the plots of those scores."""
