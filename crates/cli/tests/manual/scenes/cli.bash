run
test -s .local/share/bash-completion/completions/shredlog
