#!/usr/bin/env bash
# Starts a throw-away PostgreSQL and three hosts, kills one, and shows the others take its instances over.
#
# Needs PostgreSQL 14 or later. WINDLASS names the binary and POSTGRES_BIN the folder of initdb, if they are not found.
set -euo pipefail

fail() { echo "error: $*" >&2; exit 1; }

binary=$(command -v "${WINDLASS:-windlass}") || fail "windlass is not on the PATH; install it, or set WINDLASS"
postgres_bin=${POSTGRES_BIN:-$(pg_config --bindir 2>/dev/null || true)}
[[ -x $postgres_bin/initdb ]] || fail "PostgreSQL's initdb was not found; install the server, or set POSTGRES_BIN"

scratch=$(mktemp -d)
hosts=()

# PostgreSQL refuses to run as root.
as_postgres() (
  cd "$scratch"
  if ((EUID == 0)); then setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@"; else "$@"; fi
)

clean_up() {
  for pid in ${hosts[@]+"${hosts[@]}"}; do kill "$pid" 2>/dev/null || true; done
  wait
  if [[ -f $scratch/data/postmaster.pid ]]; then as_postgres "$postgres_bin/pg_ctl" -s -D data -m immediate stop; fi
  rm -rf "$scratch"
}
trap clean_up EXIT

sql() { "$postgres_bin/psql" -X -h "$scratch" -p 5432 -U windlass postgres "$@"; }

show_owners() { sql -c "SELECT id, status, owner_id, owned_until FROM windlass.instances ORDER BY id"; }

# Whether all six instances meet a condition.
all_have() { [[ $(sql -Atc "SELECT count(*) FROM windlass.instances WHERE $1") == 6 ]]; }

wait_until() {
  local deadline=$((SECONDS + 60))
  until "$@"; do
    ((SECONDS < deadline)) || { tail "$scratch"/*.log >&2; fail "gave up waiting for: $*"; }
    sleep 0.1
  done
}

echo "Starting PostgreSQL on a socket in $scratch"
if ((EUID == 0)); then chown nobody "$scratch"; fi
as_postgres "$postgres_bin/initdb" -D data -U windlass -A trust -E UTF8 --no-locale --no-sync >/dev/null
as_postgres "$postgres_bin/pg_ctl" -s -D data -l postgres.log -o "-h '' -k '$scratch' -p 5432" start

unset WINDLASS_SERVER WINDLASS_TENANT
WINDLASS_CONFIG=$(dirname "${BASH_SOURCE[0]}")/windlass.toml
WINDLASS_STORE="postgres://windlass@/postgres?host=$scratch"
WINDLASS_TOKEN=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
export WINDLASS_CONFIG WINDLASS_STORE WINDLASS_TOKEN

echo "Starting three hosts, and two instances on each"
for n in 1 2 3; do
  log=$scratch/host-$n.log
  "$binary" serve --host-id "host-$n" --listen 127.0.0.1:0 2>"$log" &
  hosts+=($!)
  wait_until grep -qs "listening on" "$log"
  url=$(sed -n 's/.*listening on //p' "$log")
  for id in "meter-$n-a" "meter-$n-b"; do
    "$binary" start meter --id "$id" --input '{"ticks": 0}' --server "$url" >/dev/null
  done
done
wait_until all_have "owner_id IS NOT NULL"
show_owners

echo "kill -9 host-1, and wait for its lease to expire"
{ kill -9 "${hosts[0]}" && wait "${hosts[0]}"; } 2>/dev/null || true
hosts=("${hosts[@]:1}")
killed_at=$SECONDS
wait_until all_have "owner_id <> 'host-1'"
echo "Taken over after about $((SECONDS - killed_at)) s, with no host restarted"
show_owners
"$binary" hosts

echo
"$binary" send --type stop
wait_until all_have "status = 'completed'"
echo "All 6 instances have completed. The history of one that moved:"
"$binary" history meter-1-a | grep -i -B2 -A2 claimed
