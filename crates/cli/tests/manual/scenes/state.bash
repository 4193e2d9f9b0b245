start subject:ada
echo notes | tee notes.txt digest.txt event.json
run
said approved

printf closed | shredlog value put case:115 status
shredlog hold place case:115 --reason 'order 9'
printf reopened | shredlog value put case:115 status
run case:114 case:115
said closed
run
run
run
run
