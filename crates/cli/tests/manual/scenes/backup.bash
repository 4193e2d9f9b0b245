start subject:ada
run
run
run postgres://db.example.org/shredlog "$(database shredlog)"
said 'The chain holds: 1 record'
