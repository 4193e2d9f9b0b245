chores
run
said 'Yearly check'
said 'The chain holds'
chores
