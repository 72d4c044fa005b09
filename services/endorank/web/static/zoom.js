// One zoom and one position for all frames in a container. Positions are fractions of a frame's side.

const MAX_SCALE = 8;
const DOUBLE_CLICK_FACTOR = 2.5;
const ALL_THE_WAY_OUT = 0; // as a factor, since the scale stops at 1

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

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
    this.by(ALL_THE_WAY_OUT);
  }

  // Zooms by a factor. The point (x, y), measured from the centre, stays where it is.
  by(factor, x = 0, y = 0) {
    const scale = clamp(this.#scale * factor, 1, MAX_SCALE);
    const growth = scale / this.#scale - 1;
    this.#scale = scale;
    this.move((this.#x - x) * growth, (this.#y - y) * growth);
  }

  move(right, down) {
    const room = (this.#scale - 1) / 2;
    this.#x = clamp(this.#x + right, -room, room);
    this.#y = clamp(this.#y + down, -room, room);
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
    frame.ondblclick = (event) => {
      const isZoomed = this.#scale > 1;
      this.by(isZoomed ? ALL_THE_WAY_OUT : DOUBLE_CLICK_FACTOR, ...place(event));
    };
    frame.onpointerdown = (event) => {
      frame.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, place(event));
    };
    frame.onlostpointercapture = (event) => pointers.delete(event.pointerId);
    frame.onpointermove = (event) => {
      const from = pointers.get(event.pointerId);
      if (!from) return;
      const to = place(event);
      pointers.set(event.pointerId, to);
      // Two pointers pinch, and one drags.
      const other = [...pointers.values()].find((point) => point !== to);
      const reach = ([x, y]) => Math.hypot(x - other[0], y - other[1]) || 1e-6;
      if (other) this.by(reach(to) / reach(from), ...other);
      else this.move(to[0] - from[0], to[1] - from[1]);
    };
  }
}
