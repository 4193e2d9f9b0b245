start subject:ada@example.org subject:bob@example.org subject:ada marketing:ada
run KEY "$key"
said 'The receipt is valid'
run
printf 'ticket,email\n18,bob@example.org\n' >march.csv
run KEY "$key"
said 'The receipt is valid'
shredlog tenant create acme
run
test -s acme.json
