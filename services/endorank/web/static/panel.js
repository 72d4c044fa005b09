// One study on a page: its chart, the frame under the cursor, and the text around them.

import { clock, draw } from "./chart.js";

function frameName(plot, at) {
  const name = `Frame ${plot.index[at]}`;
  const place = plot.timed ? `${name} at ${clock(plot.x[at], 1)}` : name;
  return plot.frozen.includes(plot.index[at]) ? `${place}, frozen` : place;
}

function frameResult(plot, at) {
  if (plot.gap[at]) return `Not assessable: ${plot.errors[plot.index[at]] ?? plot.gap[at].toLowerCase()}`;
  const score = `Score ${plot.score[at].toFixed(2)} ± ${plot.uncertainty[at].toFixed(2)}`;
  const grade = plot.names[plot.levels.indexOf(plot.grade[at])];
  return grade ? `${score}, estimated grade ${grade}` : score;
}

export class Panel {
  #root;
  #chart;
  #picture;
  #heat;
  #plot;
  #range;
  #toX;
  #at = 0; // a position in the plot's columns
  #chosen; // the index that the user went to, if any
  #loading = false;

  constructor(root) {
    this.#root = root;
    this.#chart = root.querySelector(".chart");
    this.#picture = root.querySelector(".picture");
    this.#heat = root.querySelector(".heat input");
    this.#heat.onchange = () => {
      if (this.#plot) this.#point();
    };
    this.#chart.onpointermove = this.#chart.onpointerdown = (event) => {
      if (this.#plot) this.#choose(this.#nearest(event.clientX - this.#chart.getBoundingClientRect().left));
    };
    root.onclick = (event) => {
      const index = event.target.closest("[data-index]")?.dataset.index;
      if (!index) return;
      this.#choose(this.#plot.index.indexOf(Number(index)));
      this.#chart.focus();
    };
    this.#chart.onkeydown = (event) => this.step(event);
    new ResizeObserver(() => {
      if (this.#plot) this.#draw();
    }).observe(this.#chart);
  }

  show(plot, range) {
    for (const [name, html] of Object.entries(plot.html)) {
      // The service's templates have escaped it.
      if (html !== this.#plot?.html[name]) this.#root.querySelector(`[data-part=${name}]`).innerHTML = html;
    }
    this.#plot = plot;
    this.#range = range;
    const index = this.#chosen ?? (plot.complete ? plot.worst[0] : plot.index.at(-1));
    this.#at = Math.max(plot.index.indexOf(index), 0);
    this.#draw();
  }

  step(event) {
    if (!this.#plot || event.altKey || event.ctrlKey || event.metaKey) return;
    const count = this.#plot.x.length;
    const stride = event.shiftKey ? Math.ceil(count / 50) : 1;
    const by = { ArrowLeft: -stride, ArrowRight: stride, Home: -count, End: count }[event.key];
    if (!by) return;
    event.preventDefault();
    this.#choose(Math.max(Math.min(this.#at + by, count - 1), 0));
  }

  #draw() {
    this.#toX = draw(this.#chart.querySelector("svg"), this.#plot, this.#range);
    this.#point();
  }

  // The position of the frame that is nearest to a pixel, by bisection.
  #nearest(pixel) {
    const { x } = this.#plot;
    let low = 0;
    let high = x.length - 1;
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if (this.#toX((x[middle] + x[middle + 1]) / 2) < pixel) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  #choose(at) {
    this.#at = at;
    this.#chosen = this.#plot.index[at];
    this.#point();
  }

  // Moves the cursor, the caption and the picture to the current frame.
  #point() {
    const plot = this.#plot;
    const at = this.#at;
    if (!plot.x.length) return;
    const where = frameName(plot, at);
    const what = frameResult(plot, at);
    this.#root.querySelector("figcaption strong").textContent = where;
    this.#root.querySelector("figcaption span").textContent = what;
    Object.assign(this.#chart, { ariaValueMax: plot.x.length - 1, ariaValueNow: at, ariaValueText: `${where}. ${what}` });
    this.#root.querySelector(".cursor").style.translate = `${this.#toX(plot.x[at])}px`;
    this.#loadPicture();
  }

  // One request at a time, always for the latest frame, so that a fast pointer builds no queue.
  async #loadPicture() {
    const index = this.#plot.index[this.#at];
    const kind = this.#heat.checked ? "heat" : "frame";
    const current = this.#picture.dataset.shown === String(index) && this.#picture.dataset.kind === kind;
    this.#picture.classList.toggle("stale", !current);
    if (current || this.#loading) return;
    this.#loading = true;
    let content = "No image";
    if (this.#plot.expired.includes(index)) {
      content = this.#plot.why_expired;
    } else if (!this.#plot.unstored.includes(index)) {
      const query = new URLSearchParams({ study: this.#plot.id, number: this.#plot.number, index });
      if (kind === "heat") query.set("model", this.#plot.model);
      const alt = kind === "heat" ? `Heat map of frame ${index}` : `Frame ${index}`;
      const image = Object.assign(new Image(), { src: `/api/studies/${kind}?${query}`, alt });
      content = await image.decode().then(
        () => image,
        () => "This frame could not be loaded. Check the connection, or reload the page.",
      );
    }
    this.#picture.replaceChildren(content);
    Object.assign(this.#picture.dataset, { shown: index, kind });
    this.#loading = false;
    this.#loadPicture();
  }
}
