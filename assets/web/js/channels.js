// Talks to the server: model work through Gradio events, files and links through plain routes.

const LOST = "The server can't be reached, or refused the request. Check the connection and try again.";
const channels = {};

// One call at a time. Its messages arrive as a growing log, a JSON object a line.
class Channel {
  constructor(trigger) {
    Object.assign(this, { trigger, calls: 0, current: null });
  }

  // Resolves to the last result, or to null if the call was stopped or replaced.
  async call(request, onMessage = () => {}) {
    const id = String(++this.calls);
    if (this.current) this.cancel(false);
    await this.free;
    if (id !== String(this.calls)) return null;
    return new Promise((resolve, reject) => {
      this.current = { id, onMessage, resolve, reject, read: 0, result: true };
      this.trigger("submit", { ...request, call: id });
    });
  }

  cancel(andPending = true) {
    this.calls += Number(andPending);
    if (!this.current) return;
    this.end().resolve(null);
    this.trigger("stop");
  }

  // The next call waits for this event to close, so that neither overwrites the other's log,
  // and a moment more: Gradio then shuts its stream, and an event sent just before goes unheard.
  end() {
    const { current } = this;
    this.current = null;
    this.free = new Promise((resume) => {
      this.closed = () => setTimeout(resume, 50);
      setTimeout(resume, 1000);
    });
    return current;
  }

  receive(log) {
    const { current } = this;
    if (!current || !log?.startsWith(`{"call":"${current.id}"}`)) return;
    const lines = log.slice(current.read).split("\n").filter(Boolean);
    current.read = log.length;
    for (const message of lines.map((line) => JSON.parse(line))) {
      if (message.error) return this.end().reject(new Error(message.error));
      if (message.done) return this.end().resolve(current.result);
      current.result = message.result ?? current.result;
      current.onMessage(message);
    }
  }
}

wordfold.connect = (name, trigger, watch, props) => {
  channels[name] = new Channel(trigger);
  watch("value", () => channels[name].receive(props.value));
};

wordfold.channelClosed = (name) => channels[name].closed?.();
wordfold.channelFailed = (name) => channels[name].end()?.reject(new Error(LOST));

async function ask(route, body) {
  const options = body === undefined ? {} : { method: "POST", body: body instanceof Blob ? body : JSON.stringify(body) };
  const response = await fetch(`page/${route}`, options).catch(() => null);
  if (response?.ok) return response;
  throw new Error((await response?.json().catch(() => null))?.error ?? LOST);
}

const askJson = async (route, body) => (await ask(route, body)).json();

function sendFile(route, file, limit) {
  if (file.size > limit) throw new Error(`${file.name} is larger than the limit of ${limit / 1e6} MB.`);
  return askJson(`${route}?name=${encodeURIComponent(file.name)}`, file);
}
