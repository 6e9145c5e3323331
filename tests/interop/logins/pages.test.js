// The pages that end a login, in a real browser. With SCREENSHOTS set to a folder, they are saved there.

import assert from "node:assert/strict";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { scenario } from "./support/world.js";

scenario("a refused and then a granted login, in Chromium", async (world) => {
  const { t, user, authority, url } = world;
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM,
    chromiumSandbox: process.getuid() !== 0,
    args: ["--disable-background-networking"],
    env: { PATH: process.env.PATH, HOME: user.folder },
  });
  t.after(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 900, height: 500 } });
  const logIn = async (name) => {
    const tab = user.tab(user.tabs.length);
    const login = user.start("login", url);
    await page.goto(await tab);
    const folder = process.env.SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `${name}.png`) });
    return { ...(await login.done), text: await page.textContent("main") };
  };

  authority.denies = "<b>Not</b> for you\u001b[2J";
  const refused = await logIn("error");
  assert.match(refused.text, /The login failed.*access_denied: <b>Not<\/b> for you/);
  assert.equal(refused.code, 77);
  assert.ok(!refused.err.includes("\u001b"));

  authority.denies = false;
  const granted = await logIn("success");
  assert.match(granted.text, /You are logged in/);
  assert.equal(granted.code, 0);
  await world.workingToken();
  await browser.close();
});
