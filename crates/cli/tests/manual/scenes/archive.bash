start case:2019-114 subject:ada
export SHREDLOG_ARCHIVE=$S3
run s3://records/archive "'$S3'"
said 'Rehydrated 1 record'
shredlog erase subject:ada --reason 'request 17'
run
