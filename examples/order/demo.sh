#!/usr/bin/env bash
# Takes an order, kills the host while the payment is being retried, and runs the same command again.
# Usage: demo.sh [WINDLASS]
set -euo pipefail
windlass=${1:-windlass}
cd "$(dirname "$0")"
rm -rf .windlass shop.db shop.db-shm shop.db-wal
"$windlass" build

order=(run order.yaml --id order-1 --input '{"sku": "rope", "quantity": 2}')
printf '\n== Taking an order. The payment fails twice.\n'
exec 3< <(exec "$windlass" "${order[@]}" 2>&1)
host=$!
while IFS= read -r line <&3; do
  printf '%s\n' "$line"
  if [[ $line == *"attempt 3 in"* ]]; then
    printf '\n== kill -9\n'
    kill -9 "$host"
  fi
done

printf '\n== The same command again. The stock is not reserved a second time.\n'
"$windlass" "${order[@]}"
printf '\n== windlass list\n'
"$windlass" list
