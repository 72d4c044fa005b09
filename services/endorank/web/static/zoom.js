// One zoom and one position for all frames in a container. Positions are fractions of a frame's side.

const MAX_SCALE = 8;

export class Zoom {
  #scale = 1;
  #x = 0;
  #y = 0;
  #container;

  constructor(container) {
    this.#container = container;
    for (const frame of container.children) this.#listen(frame);
  }

  reset() {
    this.by(0);
  }

  // The point (x, y), measured from the centre, stays where it is.
  by(factor, x = 0, y = 0) {
    const scale = Math.min(Math.max(this.#scale * factor, 1), MAX_SCALE);
    const growth = scale / this.#scale - 1;
    this.#scale = scale;
    this.move((this.#x - x) * growth, (this.#y - y) * growth);
  }

  move(right, down) {
    const room = (this.#scale - 1) / 2;
    [this.#x, this.#y] = [this.#x + right, this.#y + down].map((at) => Math.min(Math.max(at, -room), room));
    const view = `translate(${100 * this.#x}%, ${100 * this.#y}%) scale(${this.#scale})`;
    this.#container.style.setProperty("--view", view);
  }

  #listen(frame) {
    const pointers = new Map();
    const place = (event) => {
      const box = frame.getBoundingClientRect();
      return [(event.clientX - box.left) / box.width - 0.5, (event.clientY - box.top) / box.height - 0.5];
    };
    frame.onwheel = (event) => {
      event.preventDefault();
      this.by(Math.exp(-event.deltaY / 400), ...place(event));
    };
    frame.ondblclick = (event) => this.by(this.#scale > 1 ? 0 : 2.5, ...place(event));
    frame.onpointerdown = (event) => {
      frame.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, place(event));
    };
    frame.onlostpointercapture = (event) => pointers.delete(event.pointerId);
    frame.onpointermove = (event) => {
      const [from, to] = [pointers.get(event.pointerId), place(event)];
      if (!from) return;
      pointers.set(event.pointerId, to);
      const other = [...pointers.values()].find((point) => point !== to);
      const reach = ([x, y]) => Math.hypot(x - other[0], y - other[1]) || 1e-6;
      if (other) this.by(reach(to) / reach(from), ...other);
      else this.move(to[0] - from[0], to[1] - from[1]);
    };
  }
}
