# `cargo metadata` would need the registry, so the features are looked up by hand.
for feature in $(take | grep '^shredlog ' | grep -oE '\[.*\]' | tr -d '[]",'); do
    grep -q "^$feature = " "$CHECKOUT/crates/shredlog/Cargo.toml"
done

url=$(database bank)
run postgres://bank@db.example.org/bank "$url" vault+https://vault.example.org:8200 "vault+$VAULT_ADDR"
psql -qX "$url" -c "CREATE TABLE events (id serial, customer int, at timestamptz, body jsonb);
    INSERT INTO events VALUES (1, 42, now(), '{\"cents\": 500, \"to\": 7, \"payee\": \"Bob\"}')"
run postgres://bank@db.example.org/bank "$url"
grep -q '"body": {"to": 7, "cents": 500, "payee": "Bob"}, "customer": 42' events.jsonl
