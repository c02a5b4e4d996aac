"""`nova build` from request to branch: plan, validate, execute, review, refine, ship."""
