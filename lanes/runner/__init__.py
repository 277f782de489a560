"""The one runner: plan a review, play its round, record it."""
