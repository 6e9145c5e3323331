#!/usr/bin/env node
// Prints a quote from LS with Node's own fetch.

const origin = "https://openapi.ls-sec.co.kr:8080";

const grant = await fetch(`${origin}/oauth2/token`, {
  method: "POST",
  body: new URLSearchParams({
    grant_type: "client_credentials",
    scope: "oob",
    appkey: process.env.LS_APPKEY,
    appsecretkey: process.env.LS_APPSECRETKEY,
  }),
});
const { access_token: token } = await grant.json();

const quote = await fetch(`${origin}/stock/market-data`, {
  method: "POST",
  headers: { authorization: `Bearer ${token}`, "content-type": "application/json", tr_cd: "t1102" },
  body: JSON.stringify({ t1102InBlock: { shcode: "005930" } }),
});
console.log(await quote.text());
