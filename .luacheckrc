-- The ledger's script, as Redis runs it. `make lint` joins its files, which share their locals.
std = "lua51"
read_globals = {"ARGV", "cjson", "redis"}
max_line_length = 100
