import { accessSync, constants, existsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { StoreError, type StoreErrorCode } from "../store.ts";

const LOCKED = "is locked by another process. Try again once that process has finished or been ended";
const DAMAGED = "is damaged. Restore it from a backup, or use another file";

/** By SQLite's primary result code. */
const FAULTS: Record<number, [StoreErrorCode, string]> = {
  1: ["store_damaged", DAMAGED],
  5: ["store_unavailable", LOCKED],
  6: ["store_unavailable", LOCKED],
  8: ["store_unavailable", "is read-only. Allow writing to the file and its folder"],
  10: ["store_unavailable", "could not be read or written. Check that its disk works and has free space"],
  11: ["store_damaged", DAMAGED],
  13: ["store_unavailable", "cannot grow because its disk is full. Free some space and try again"],
  19: ["store_damaged", "refused a write that does not fit what it holds. Restore the run"],
  26: ["store_damaged", "is not a SQLite database. Check the path, or restore the file from a backup"],
};

/** Whether another connection holds a lock, so that the same call may succeed later. */
export function isBusy(error: unknown): boolean {
  return [5, 6, 15].includes(resultCode(error));
}

export function toStoreError(error: unknown, path: string): StoreError {
  if (error instanceof StoreError) return error;
  const known = FAULTS[(error as NodeJS.ErrnoException | undefined)?.code === "ENOSPC" ? 13 : resultCode(error)];
  const obstacle = known ? undefined : obstacleAt(path);
  if (obstacle) return new StoreError("store_unavailable", `${path} cannot be opened: ${obstacle}.`, { cause: error });
  const [code, advice] = known ?? [
    "store_unavailable",
    "cannot be used. Check that the path names a file in a folder that you may write to, on a disk with free space",
  ];
  const detail = error instanceof Error ? error.message : String(error);
  return new StoreError(code, `${path} ${advice} (${detail}).`, { cause: error });
}

/** SQLite says only that it could not open a file, so the path is looked at for the reason. */
function obstacleAt(path: string): string | undefined {
  let nearest = path;
  while (!existsSync(nearest) && nearest !== dirname(nearest)) nearest = dirname(nearest);
  const isFolder = statSync(nearest, { throwIfNoEntry: false })?.isDirectory();
  if (nearest === path && isFolder) return "it is a folder. Name a file in it";
  if (nearest !== path && !isFolder) return `${nearest} is not a folder. Check the path`;
  // SQLite keeps its log beside the file, so it needs the folder even to read.
  const closed = [nearest, ...(isFolder ? [] : [dirname(path)])].find((each) => !isWritable(each));
  return closed && `${closed} is read-only. Allow writing to it, or keep the database elsewhere`;
}

function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

function resultCode(error: unknown): number {
  const { errcode, rawCode } = Object(error) as { errcode?: number; rawCode?: number };
  return (errcode ?? rawCode ?? 0) & 0xff;
}
