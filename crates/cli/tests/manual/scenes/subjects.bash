start subject:ada@example.org
run
grep -rq hello request-17
