start
echo scanned >scan.pdf
run
cmp scan.pdf copy.pdf
