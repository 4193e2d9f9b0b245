start
for row in {1..1215}; do echo "{\"id\":$((row % 13))}"; done | shredlog import - --scope-from id
run KEY "$key"
shredlog erase subject:1 --reason 'request 17'
shredlog checkpoint >friday.txt
run KEY "$key"
shredlog erase subject:2 --reason 'request 18'
run KEY "$key"
said '2 receipts'
