// Tells a saved result from a file of prompts, so that a file in the wrong box is sent to the other.

// A result's tokens come after its prompt and its settings, which are far shorter than this.
const START_BYTES = 2_000_000;
const FORMAT = /"format":\s*\d/;
const TOKENS = /"tokens":\s*\[\s*\{\s*"id"/;

/**
 * Refuses a saved result, or a table of them, that was given as a file of prompts.
 * @param {File} file
 */
export async function refuseIfSaved(file) {
  const start = await file.slice(0, START_BYTES).text();
  if (!FORMAT.test(start) || !TOKENS.test(start)) return;
  throw new Error(`${file.name} holds saved results. Choose it under “Reopen a saved result”.`);
}

/**
 * Refuses a file that couldn't be reopened, unless it is a saved result with a fault of its own.
 * @param {File} file
 */
export async function refuseUnlessSaved(file) {
  const start = await file.slice(0, START_BYTES).text();
  if (FORMAT.test(start)) return;
  const advice = "If it holds prompts, choose it under “Run a file of prompts”.";
  throw new Error(`${file.name} is not a saved result. ${advice}`);
}
