export SHREDLOG_LISTEN=127.0.0.1:0
curl() {
    local url
    url=$(service_url)
    command curl --silent --show-error "${@/http:\/\/127.0.0.1:7480/$url}"
}
run
said '"pencils": 2'
said '"status":410'
kill %%
run 9f2c41d07a6be385 '$(shredlog token list --tenant acme | grep -oE "^[0-9a-f]{16}")'
run

unset SHREDLOG_LISTEN
mkdir configured
cd configured
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out fullchain.pem \
    -subj /CN=shredlog -addext subjectAltName=IP:127.0.0.1
take postgres://shredlog@db-1/shredlog "$(database main)" postgres://shredlog@db-2/shredlog "$(database eu)" \
    vault+https://vault.example.org:8200 "vault+$VAULT_ADDR" s3://shredlog-blobs "$S3" 0.0.0.0:7480 127.0.0.1:0 >shredlog.toml
shredlog init
shredlog init --tenant acme

# Only the unit's command is run, and not systemd.
command=$(take /usr/local/bin/ '' /etc/shredlog/ '' /etc/systemd/system/ '' | sed -n 's/^ExecStart=//p')
: >"$stage/said"
$command >"$stage/said" &
url=$(service_url)
command curl --fail --silent --cacert fullchain.pem "$url/ready"
