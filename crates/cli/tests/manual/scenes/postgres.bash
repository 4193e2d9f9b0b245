run postgres://shop@db.example.org/shop "$(database shop)" vault+https://vault.example.org:8200 "vault+$VAULT_ADDR"
said 'is ready'

url=$(database limited)
sql() { psql -qX -v ON_ERROR_STOP=1 "$url" "$@"; }
as() { shredlog "${@:2}" --data "${url/postgres@/$1@}" --keys k; }
sql -c 'CREATE ROLE setup LOGIN; CREATE ROLE app LOGIN'
take | sql
as setup init
take | sql
echo hello | as app append subject:ada
as app erase subject:ada --reason 'request 17'
