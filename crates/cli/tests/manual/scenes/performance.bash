chores
