chores .ci/run 'test -x "$CHECKOUT/.ci/run"'
