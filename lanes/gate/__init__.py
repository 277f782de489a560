"""The gate: an agent cannot finish or commit until the review approves. `lanes.hook` is its way in."""
