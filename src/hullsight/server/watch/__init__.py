"""`hullsight watch`: the cameras of a site as one service."""
