import { access, chmod, constants, realpath, rename, rm, stat, writeFile } from "node:fs/promises";

/** Writes a file whole or not at all, so that a full disk leaves no half of it and spares the file that was there. */
export async function save(path: string, text: string, { replace }: { replace: boolean }): Promise<void> {
  const existing = replace ? await stat(path).catch(() => undefined) : undefined;
  // A device or a pipe cannot be replaced.
  if (existing && !existing.isFile()) return writeFile(path, text);
  const target = existing && (await realpath(path));
  // Renaming asks only the folder for leave, and would replace a read-only file.
  if (target) await access(target, constants.W_OK);
  const draft = target ? `${target}.${process.pid}.tmp` : path;
  try {
    await writeFile(draft, text, { flag: "wx", mode: existing?.mode });
    if (!target) return;
    // The umask has narrowed the mode.
    await chmod(draft, existing.mode);
    await rename(draft, target);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).syscall !== "open") await rm(draft, { force: true });
    throw error;
  }
}
