// The stand-in browser. The suite's authorization servers consent at once, so it only follows redirects.

await fetch(process.argv[2]);
