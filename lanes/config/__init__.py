"""Settings, policy and the matrix: everything that shapes a review and is not the change."""
