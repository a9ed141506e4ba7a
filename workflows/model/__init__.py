"""All that the planner and the executor share: plans, records and the rules about them."""
