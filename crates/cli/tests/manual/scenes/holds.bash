start subject:ada@example.org
run 5f0c1d2e3a4b6c7d '$(shredlog hold list | grep -oE "^[0-9a-f]{16}")'
said 'is released'
