// Calls to the gateway. The API key stays in this page's memory.

export class ServiceError extends Error {
  constructor({ reason, message }) {
    super(message);
    this.reason = reason;
  }
}

export class Service {
  #headers = {};

  // `askForKey` gives a promise of a key.
  constructor(askForKey) {
    this.askForKey = askForKey;
  }

  async #call(name, body, keepalive = false) {
    const method = body === undefined ? "GET" : "POST";
    const unreachable = () => new ServiceError({ message: "the service does not answer" });
    const response = await fetch(`playground/${name}`, { method, body, keepalive, headers: this.#headers })
      .catch(() => { throw unreachable(); });
    if (response.ok) return response;
    if (response.status === 401) {
      this.#headers = { Authorization: `Bearer ${await this.askForKey()}` };
      return this.#call(name, body);
    }
    throw await response.json().then(({ error }) => new ServiceError(error), unreachable);
  }

  async options() {
    return (await this.#call("options")).json();
  }

  async upload(file, replaces = "") {
    return (await this.#call(`upload?${new URLSearchParams({ replaces })}`, file)).json();
  }

  async edit(messages) {
    const reply = await (await this.#call("edit", JSON.stringify(messages))).json();
    if (reply.error) throw new ServiceError(reply.error);
    return reply;
  }

  // If this is lost, the session expires by itself.
  end(session) {
    this.#call("edit", JSON.stringify([{ resume: session }, { end: {} }]), true).catch(() => {});
  }

  // A map that marks every pixel comes back unchanged, so this only converts it.
  async convert(handle, labels, exports) {
    const prompts = { scribbles: { raster: labels }, background: BACKGROUND };
    const request = { image: { handle }, prompts, exports, method: "METHOD_AUTO", labelsAsRuns: true };
    return (await this.#call("export", JSON.stringify([request]))).blob();
  }
}

export const BACKGROUND = 1;
