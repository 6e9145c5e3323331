// The stand-in browser. It follows redirects, and approves on FastMCP's consent page.

import { appendFileSync } from "node:fs";
import { join } from "node:path";

let url = new URL(process.argv[2]);
appendFileSync(join(process.env.HOME, "tabs"), `${url}\n`);

const cookies = new Map();
let form;
for (;;) {
  const response = await fetch(url, {
    method: form ? "POST" : "GET",
    body: form,
    headers: { cookie: [...cookies.values()].join("; ") },
    redirect: "manual",
  });
  for (const [cookie] of response.headers.getSetCookie().map((line) => line.split(";"))) {
    cookies.set(cookie.split("=")[0], cookie);
  }
  const [location, page] = [response.headers.get("location"), await response.text()];
  form = undefined;
  if (location) {
    url = new URL(location, url);
  } else if (page.includes('id="consentForm"')) {
    const hidden = page.matchAll(/type="hidden" name="(\w+)" value="([^"]*)"/g);
    form = new URLSearchParams([...hidden].map(([, name, value]) => [name, value]));
    form.set("action", "approve");
  } else {
    if (!response.ok) throw new Error(`${url.pathname} answered ${response.status}: ${page}`);
    break;
  }
}
