start
cat >Encounter.ndjson <<'END'
{"subject":{"reference":"Patient/1"},"participant":[{"individual":{"reference":"Practitioner/2"}}],"period":{"start":"2026-03-02"}}
END
run
said 'Imported 1 record'
