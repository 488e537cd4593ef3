"""Times Relay VM beside other engines, and checks that their results agree."""
