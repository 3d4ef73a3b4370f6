// Keeps an editing session on the gateway in step with the prompts on the page.
//
// Whatever has changed, it undoes back to the prompts that both have and adds the rest. So drawing,
// undoing, erasing, a new method and a lost session are all the one thing.

import { BACKGROUND } from "./service.js";

function addition({ label, box, points, diameter }) {
  if (box) return { add: { box, boxLabel: label } };
  const stroke = { label, diameterPixels: diameter, points: points.map(([x, y]) => ({ x, y })) };
  return { add: { strokes: [stroke] } };
}

export class Session {
  #service;
  #listener;
  #wanted = null;
  #held = null;
  #running = false;

  // The listener has `busy(yes)`, `answered(result)` and `failed(error)`.
  constructor(service, listener) {
    this.#service = service;
    this.#listener = listener;
  }

  // `wanted` has the picture, the method, whether confidence is wanted, and the prompts.
  async follow(wanted) {
    this.#wanted = wanted;
    if (this.#running) return;
    this.#running = true;
    this.#listener.busy(true);
    for (let tried = null; tried !== this.#wanted; ) {
      tried = this.#wanted;
      try {
        await tried.picture.using((handle) => this.#catchUp(tried, handle));
      } catch (error) {
        if (tried === this.#wanted) this.#listener.failed(error);
      }
    }
    this.#running = false;
    this.#listener.busy(false);
  }

  end() {
    if (this.#held?.id) this.#service.end(this.#held.id);
    this.#held = null;
  }

  async #catchUp(wanted, handle) {
    if (["picture", "method", "confidence"].some((name) => this.#held?.[name] !== wanted[name])) {
      this.end();
      this.#held = { ...wanted, id: null, prompts: [], result: null };
    }
    const held = this.#held;
    try {
      while (wanted === this.#wanted && (await this.#step(held, wanted.prompts, handle)));
    } catch (error) {
      this.end(); // It is not known which edits took effect.
      throw error;
    }
    if (wanted.picture === this.#wanted.picture) this.#listener.answered(held.result);
  }

  // One call. Returns whether there was anything to send.
  async #step(held, prompts, handle) {
    let shared = 0;
    while (shared < prompts.length && prompts[shared] === held.prompts[shared]) shared++;
    // A method that encodes the image starts on that as its session opens, before any prompt.
    const opens = held.method.encodes && !held.id;
    if (shared === prompts.length && shared === held.prompts.length && !opens) return false;
    // The answer that an undo returns has no confidence, so the last prompt is added again.
    if (held.confidence && shared === prompts.length) shared = Math.max(shared - 1, 0);
    // Where each edit corrects the last labels, they go singly, as they were drawn.
    const next = held.method.corrects ? prompts.slice(0, shared + 1) : prompts;
    const start = {
      image: { handle },
      prompts: { background: BACKGROUND },
      method: `METHOD_${held.method.name.toUpperCase().replaceAll("-", "_")}`,
      parameters: held.confidence ? { confidence: true } : {},
    };
    const reply = await this.#service.edit([
      held.id ? { resume: held.id } : { start },
      ...held.prompts.slice(shared).map(() => ({ undo: {} })),
      ...next.slice(shared).map(addition),
    ]);
    Object.assign(held, { id: reply.sessionId, prompts: next, result: reply.result ?? null });
    return true;
  }
}
