"""The change under review: found, frozen, diffed and checked out, all by git."""
