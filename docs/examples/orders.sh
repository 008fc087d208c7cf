#!/bin/sh
# Sends an order and receives it: APUS_URL=http://127.0.0.1:4001 ./orders.sh
set -eu

echo '{"body": "green tea", "properties": {"amount": 3}}' | apus send orders --json
apus receive orders --selector 'amount > 1' --count 1
