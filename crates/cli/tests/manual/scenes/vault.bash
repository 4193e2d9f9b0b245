admin=$VAULT_TOKEN
vault secrets disable transit
vault secrets disable secret
# The policy comes last on the page, and is needed first.
cp "$stage"/blocks/*.hcl shredlog.hcl
run vault+https://vault.example.org:8200 "vault+$VAULT_ADDR"
# A new KV mount refuses requests for a moment.
for _ in {1..100}; do vault read secret/config && break || sleep 0.1; done
shredlog init --data d
echo hello | shredlog append subject:ada

VAULT_TOKEN=$admin
run
unset VAULT_TOKEN
shredlog erase subject:ada --reason 'request 17'
take | cmp shredlog.hcl
