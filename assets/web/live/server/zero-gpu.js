// On ZeroGPU, the Hugging Face page around our frame says whose quota a call spends.

const HUB = "https://huggingface.co";
// Without this, the platform takes a visitor for a program, and tells them to get a token.
const FROM_THE_PAGE = { "X-Gradio-User": "app" };

/**
 * Gradio sets `supports_zerogpu_headers` as it starts, if its parent frame is the Hub and agrees.
 * @returns {Promise<Record<string, string>>}
 */
export async function quotaHeaders() {
  if (!("supports_zerogpu_headers" in globalThis) || !location.hostname.endsWith(".hf.space")) {
    return FROM_THE_PAGE;
  }
  const { port1: ours, port2: theirs } = new MessageChannel();
  parent.postMessage("zerogpu-headers", HUB, [theirs]);
  /** @type {MessageEvent} */
  const reply = await new Promise((resolve) => {
    ours.onmessage = resolve;
  });
  ours.close();
  return { ...reply.data, ...FROM_THE_PAGE };
}
