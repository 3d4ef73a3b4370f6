// The list of named labels, one of which is in hand.

import { BACKGROUND } from "./service.js";

export class Labels {
  #rows = new Map();
  #removed = new Map();
  #list = document.getElementById("labels");

  constructor(colours, onRemove) {
    this.colours = colours;
    this.onRemove = onRemove;
    this.add(BACKGROUND, "Background");
    this.add(BACKGROUND + 1, "Object");
  }

  // A removed label keeps its id and its name, since an undo may bring its strokes back.
  add(id = this.#freeId(), name = this.#removed.get(id) ?? `Object ${id - 1}`) {
    if (id < 0) return;
    this.#removed.delete(id);
    const row = document.getElementById("label-row").content.firstElementChild.cloneNode(true);
    const [swatch, field, remove] = row.children;
    swatch.style.background = `rgb(${this.colours[id]})`;
    swatch.textContent = id;
    field.value = name;
    field.onkeydown = ({ key }) => ["Enter", "Escape"].includes(key) && field.blur();
    row.onclick = () => this.choose(id);
    remove.hidden = id === BACKGROUND;
    remove.onclick = () => this.#remove(id);
    this.#rows.set(id, row);
    this.#list.append(row);
    this.choose(id);
  }

  has(id) {
    return this.#rows.has(id);
  }

  choose(id) {
    if (!this.has(id)) return;
    this.chosen = id;
    for (const [other, row] of this.#rows) row.ariaCurrent = other === id;
  }

  names() {
    return Array.from(this.#rows, ([label, row]) => ({ label, name: row.children[1].value }));
  }

  #freeId() {
    const unused = this.colours.findIndex((_, id) => id && !this.has(id) && !this.#removed.has(id));
    return unused < 0 ? (this.#removed.keys().next().value ?? -1) : unused;
  }

  #remove(id) {
    this.#removed.set(id, this.#rows.get(id).children[1].value);
    this.#rows.get(id).remove();
    this.#rows.delete(id);
    if (this.chosen === id) this.choose([...this.#rows.keys()].at(-1));
    this.onRemove(id);
  }
}
