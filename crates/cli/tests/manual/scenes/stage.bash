# What every scene can use. A scene deals with each block of its page in turn, by `run`, `take` or
# `chores`. Each of their OLD NEW pairs is replaced in the block first.

set -euo pipefail
shopt -s inherit_errexit
shopt -u patsub_replacement 2>/dev/null || true
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT

stage=$PWD
mkdir bin work
cd work
export HOME=$PWD TMPDIR=$PWD PATH=$stage/bin:$PATH SHREDLOG_ACTOR=dpo

# A reader is at a terminal, and answers yes.
cat >"$stage/bin/shredlog" <<'END'
#!/bin/sh
case " $* " in *" --yes "*) exec "$PROGRAM" "$@" ;; esac
exec "$PROGRAM" "$@" --yes
END
chmod +x "$stage/bin/shredlog"

fail() {
    echo "$*" >&2
    exit 1
}

# Prints the next block. It must reach no server but the scene's, and no path outside its folder.
take() {
    local blocks=("$stage"/blocks/*) text
    text=$(<"${blocks[0]}")
    rm "${blocks[0]}"
    while (($#)); do
        [[ $text == *"$1"* ]] || fail "${blocks[0]} has no '$1'"
        text=${text//"$1"/"$2"}
        shift 2
    done
    if grep -oE "://[^ \"']*" <<<"$text" | grep -vE '[/@]127\.0\.0\.1:' >&2 ||
        grep -E "(^|[ =\"'])/[a-z]" <<<"$text" >&2; then
        fail "the scene must replace that"
    fi
    printf '%s\n' "$text"
}

# Runs the next block, and keeps what it prints in `said`. Each command must succeed, or end as its
# comment `# exit N` says. In a console block, the lines between are what it must print, but for `…`.
run() {
    local blocks=("$stage"/blocks/*) text expected=
    text=$(take "$@")
    if [[ ${blocks[0]} == *.console ]]; then
        expected=$(grep -v '^\$ ' <<<"$text")
        text=$(sed -n 's/^\$ //p' <<<"$text")
    fi
    text=$(sed -E 's/^(.*[^ ]) +# exit ([2-8]).*/\1 \&\& false || [ $? = \2 ]/' <<<"$text")
    set -x
    eval "$text" >"$stage/said"
    set +x
    [[ -z $expected || $(<"$stage/said") == ${expected//…/*}* ]] || fail "it said: $(<"$stage/said")"
}

# The last block must have printed this.
said() {
    grep -qF -- "$1" "$stage/said" || fail "'$1' is not in: $(<"$stage/said")"
}

# The next block builds or tests the workspace, which no test can do from inside. So each task and
# path in it must exist, and nothing is run.
chores() {
    cargo() {
        case $1 in
        xtask) grep -qE "^  $2 " "$CHECKOUT/xtask/src/main.rs" ;;
        install) grep -q '^name = "shredlog"' "$CHECKOUT/${*: -1}/Cargo.toml" ;;
        test) grep -q "^name = \"$3\"" "$CHECKOUT/conformance/sqlite/Cargo.toml" ;;
        *) false ;;
        esac
    }
    run "$@"
}

# Makes a store, and a record for each scope that is given. Sets `key` to its public key.
start() {
    shredlog init --data d --keys k >"$stage/said" 2>&1
    key=$(grep -oE '[0-9a-f]{64}' "$stage/said")
    for scope; do echo hello | shredlog append "$scope"; done
}

# Makes a database, and prints its URL.
database() {
    psql -qX "$POSTGRES/postgres" -c "CREATE DATABASE $1"
    echo "$POSTGRES/$1"
}

# Waits until a service that prints to `said` listens, and prints its URL.
service_url() {
    for _ in {1..600}; do
        grep -m1 -oE 'https?://127\.0\.0\.1:[0-9]+' "$stage/said" && return
        sleep 0.1
    done
    fail "the service did not start"
}
