// Connecting only to a Unix socket that this user or root has made.
//
// Node cannot ask for a socket's peer, but a socket's file belongs to whoever bound it. What is
// left is to make sure that nobody can swap the file between the check and the connection.

import {
  closeSync,
  existsSync,
  fstatSync,
  lstatSync,
  openSync,
  readlinkSync,
  type Stats,
  statSync,
} from "node:fs";
import { BearerdError } from "./error.js";

export const RUN_AS_OWNER = "run this program as that user (in a container, with `--user UID`)";

/** Linux's flag that opens a file's place, and so works on a socket. */
const O_PATH = 0o10000000;
const DESCRIPTORS = "/proc/self/fd";
const [OTHERS_WRITE, STICKY] = [0o022, 0o1000];

/** Gives `connect`, which must connect before it returns, a path to the checked socket. */
export function withOwnSocket<T>(endpoint: string, connect: (path: string) => T): T {
  let descriptor: number | undefined;
  try {
    if (process.platform === "linux" && existsSync(DESCRIPTORS)) {
      // A descriptor stays with its file, whatever happens to the path.
      descriptor = openSync(endpoint, O_PATH);
      checkOwner(endpoint, fstatSync(descriptor));
      return connect(`${DESCRIPTORS}/${descriptor}`);
    }
    checkOwner(endpoint, statSync(endpoint));
    checkWay(endpoint);
    return connect(endpoint);
  } catch (error) {
    if (error instanceof BearerdError) throw error;
    if ((error as NodeJS.ErrnoException).code === "EACCES") throw anotherUsers(endpoint);
    throw new BearerdError("busy", `cannot connect to ${endpoint}; run \`bearerd doctor\``);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** Fails if another user could change where `path` leads. It is walked as the kernel would. */
function checkWay(path: string): void {
  let folder = "";
  for (const name of path.split("/")) {
    const step = `${folder}/${name}`;
    const file = lstatSync(step);
    // In a sticky folder, as /tmp is, others cannot replace what is ours.
    const isOpen = file.isDirectory() && file.mode & OTHERS_WRITE && !(file.mode & STICKY);
    if (isOpen || !isTrusted(file)) {
      const remedy = "keep the socket under folders that only you or root can write to";
      throw new BearerdError("bad_setup", `another user can change ${step}; ${remedy}`);
    }
    if (file.isSymbolicLink()) {
      const target = readlinkSync(step);
      checkWay(target.startsWith("/") ? target : `${folder}/${target}`);
    }
    if (name) folder = step;
  }
}

function checkOwner(endpoint: string, file: Stats): void {
  if (!isTrusted(file)) throw anotherUsers(endpoint);
}

/** A service manager may make the socket as root. */
function isTrusted({ uid }: Stats): boolean {
  return uid === process.geteuid?.() || uid === 0;
}

function anotherUsers(endpoint: string): BearerdError {
  const remedy = `check HOME and BEARERD_HOME, or ${RUN_AS_OWNER}`;
  return new BearerdError("wrong_user", `${endpoint} belongs to another user; ${remedy}`);
}
