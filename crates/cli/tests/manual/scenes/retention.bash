start case:2019-114 case:2019-115
export SHREDLOG_ARCHIVE=shelf
take >>shredlog.toml
run
said 'case:2019-114'
printf 'id,closed\n2019-115,2020-02-01\n' >matters.csv
run
run
said 'case: 5y from closing'
