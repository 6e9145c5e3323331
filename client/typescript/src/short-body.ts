// Reading a response that may be a refusal, without taking its body from the caller.

const LONGEST_REFUSAL = 4096;
/** A refusal comes whole. A body that takes longer than this is a stream. */
const PATIENCE = 2000;

// Some releases of Node cancel a response's body when its clone is collected.
const clones = new WeakMap<Response, Response>();

/** The body to show the daemon, or nothing if the response cannot be a refusal. */
export async function bodyToJudge(response: Response): Promise<string | undefined> {
  const isError = response.status >= 400;
  const type = response.headers.get("content-type")?.toLowerCase() ?? "";
  const length = response.headers.get("content-length");
  const mayBeShort =
    length === null ? isError || /[/+]json\s*(;|$)/.test(type) : Number(length) <= LONGEST_REFUSAL;
  const isStream = type.startsWith("text/event-stream");
  const body = mayBeShort && !isStream ? await shortBody(response) : "";
  return isError || body.trimStart().startsWith("{") ? body : undefined;
}

/** The whole body, or "" if it is long or slow. */
async function shortBody(response: Response): Promise<string> {
  const clone = response.clone();
  clones.set(response, clone);
  const reader = clone.body?.getReader();
  if (!reader) return "";
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<string>((resolve) => {
    timer = setTimeout(resolve, PATIENCE, "");
  });
  try {
    // The caller meets a broken body when it reads its own copy.
    return await Promise.race([readShort(reader).catch(() => ""), late]);
  } finally {
    clearTimeout(timer);
    // Not awaited: it settles only when the caller's copy ends too.
    reader.cancel().catch(() => {});
  }
}

async function readShort(reader: ReadableStreamDefaultReader<Uint8Array>): Promise<string> {
  const chunks: Uint8Array[] = [];
  for (let length = 0; length <= LONGEST_REFUSAL; ) {
    const { done, value } = await reader.read();
    if (done) return new TextDecoder().decode(Buffer.concat(chunks));
    chunks.push(value);
    length += value.length;
  }
  return "";
}
