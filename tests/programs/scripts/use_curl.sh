#!/bin/sh
# Prints a quote from LS with curl.
set -eu

origin=https://openapi.ls-sec.co.kr:8080
grant=$(curl -sS "$origin/oauth2/token" -d grant_type=client_credentials -d scope=oob \
    -d "appkey=$LS_APPKEY" -d "appsecretkey=$LS_APPSECRETKEY")
token=$(echo "$grant" | sed 's/.*"access_token":"\([^"]*\)".*/\1/')
curl -sS "$origin/stock/market-data" -H "Authorization: Bearer $token" -H 'tr_cd: t1102' \
    -H 'Content-Type: application/json' -d '{"t1102InBlock":{"shcode":"005930"}}'
