vault=vault+$VAULT_ADDR
mkdir stored backups safe
(cd stored && run postgres://db/app "$(database app)" postgres://db/keys "$(database keys)" vault+https://vault:8200 "$vault")

start subject:ada
run /backups backups /safe safe
rm -r k
export SHREDLOG_KEYS=keys
run /backups backups /safe safe
run /backups backups /safe safe
# The page gives two alternatives, which are taken here one after the other.
run vault+https://vault.example.org:8200 "$vault; SHREDLOG_KEYS=$vault" postgres://db/keys "$(database moved)" /safe/root.key safe/new.key
shredlog read subject:ada --keys "$POSTGRES/moved" --root safe/new.key | grep -q hello
