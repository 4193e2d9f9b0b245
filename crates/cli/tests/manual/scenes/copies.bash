start subject:ada@example.org case:114
shredlog copy add search
run
seq -f '{"id":%g}' 1215 | shredlog import - --scope-from id
run
run postgres://db/warehouse "$(database warehouse)" --follow '--follow &'
said hello
kill %%
run
grep -rq hello court
grep -rq hello audit
