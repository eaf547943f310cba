// The map. A few entities are drawn as symbols, and a crowd as dots that are written straight into pixels.

import { Camera } from "./camera.js";
import { Entities, project } from "./entities.js";
import { Layers } from "./layers.js";
import { DETAILS, FULL, SIDES, colourOf, sideOf, symbolOf } from "./symbols.js";

const MOST_SYMBOLS = 1500, MOST_LABELS = 80, MOST_FITTED = 5000;
const MOST_RECKONED_S = 12, LEADER_S = 10, IDLE_FRAME_MS = 200;

export class ExerciseMap {
  entities = new Entities();
  scene = null;
  overlay = [];
  chosen = null; // an entity's id, and its place in case this site does not have it
  #seen = { count: 0, indexes: new Int32Array(0), pixels: new Float32Array(0) };
  #frame = 0;
  #isFitted = false;

  constructor(canvas, onChoose) {
    this.pen = canvas.getContext("2d");
    this.camera = new Camera(canvas, () => this.redraw(), (left, top) => onChoose(this.#entityAt(left, top)));
    this.layers = new Layers(this.pen, this.camera);
    new ResizeObserver(() => this.#resize()).observe(canvas);
    this.#resize();
    setInterval(() => this.redraw(), IDLE_FRAME_MS);
  }

  show(scene, entities, isPeersView) {
    Object.assign(this, { scene, entities, isPeersView, isFrozen: false, takenMs: performance.now() - 1000 * scene.age_s });
    this.#seen = { count: 0, indexes: new Int32Array(entities.count), pixels: new Float32Array(2 * entities.count) };
    this.choose(this.chosen);
    if (!this.#isFitted) this.fit();
    this.#isFitted ||= entities.count + scene.aggregates.length > 0;
  }

  choose(chosen, isCentred = false) {
    this.chosen = chosen && { ...chosen, index: this.entities.indexOf(chosen.id) };
    const place = this.#chosenPlace(0);
    if (isCentred && place) this.camera.moveTo(...place, Math.min(this.camera.metresAPixel, 8));
    this.redraw();
  }

  fit() {
    const { count, places } = this.entities, stride = Math.ceil(count / MOST_FITTED);
    const sample = Array.from({ length: count && Math.ceil(count / stride) }, (_, n) => places.subarray(2 * n * stride, 2 * n * stride + 2));
    const all = [...sample, ...(this.scene?.aggregates ?? []).map((each) => project(...each.at))];
    this.camera.fit(all.length ? all : this.overlay.flatMap((each) => each.points));
  }

  redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.draw();
    });
  }

  draw() {
    const { pen, layers, scene } = this, { width, height } = pen.canvas;
    const elapsed_s = this.isFrozen || !scene ? 0 : Math.min(MOST_RECKONED_S, (performance.now() - this.takenMs) / 1000);
    this.#place(elapsed_s);
    const isCrowd = this.#seen.count > MOST_SYMBOLS;
    if (isCrowd) this.#drawDots();
    else pen.clearRect(0, 0, width, height);
    pen.font = `${0.85 * layers.unit}px system-ui, sans-serif`;
    pen.globalCompositeOperation = isCrowd ? "destination-over" : "source-over";
    layers.grid();
    pen.globalCompositeOperation = "source-over";
    layers.shapes(this.overlay, "#b59f7b", "#b59f7b0d");
    if (scene) {
      layers.zones(scene.zones);
      layers.areas(scene.areas);
      layers.aggregates(scene.aggregates);
      if (!isCrowd) this.#drawSymbols();
      layers.shots(scene.bursts, elapsed_s);
    }
    const place = this.#chosenPlace(elapsed_s);
    if (place) layers.stroke("#fff", 2, [], () => pen.arc(...this.camera.toScreen(...place), 1.1 * layers.unit, 0, 7));
    layers.scale();
  }

  #resize() {
    const { canvas } = this.pen;
    canvas.width = Math.max(1, Math.round(canvas.clientWidth * devicePixelRatio));
    canvas.height = Math.max(1, Math.round(canvas.clientHeight * devicePixelRatio));
    this.layers.unit = parseFloat(getComputedStyle(document.documentElement).fontSize) * devicePixelRatio;
    this.image = this.pen.createImageData(canvas.width, canvas.height);
    this.redraw();
  }

  #place(elapsed_s) {
    const { count, places, velocities } = this.entities, { indexes, pixels } = this.#seen, { width, height } = this.pen.canvas;
    const [west, north] = this.camera.toWorld(0, 0), scale = 1 / this.camera.metresAPixel;
    let seen = 0;
    for (let n = 0; n < count; n++) {
      const left = (places[2 * n] + velocities[2 * n] * elapsed_s - west) * scale;
      const top = (north - places[2 * n + 1] - velocities[2 * n + 1] * elapsed_s) * scale;
      if (left >= 0 && left < width && top >= 0 && top < height) {
        pixels[2 * seen] = left;
        pixels[2 * seen + 1] = top;
        indexes[seen++] = n;
      }
    }
    this.#seen.count = seen;
  }

  #detail(n) {
    return this.isPeersView ? Math.min(FULL, this.entities.detail(n)) : FULL;
  }

  #drawDots() {
    const { count, indexes, pixels } = this.#seen, { width, height } = this.image;
    const cells = new Uint32Array(this.image.data.buffer).fill(0);
    const size = Math.max(1, Math.round(this.layers.unit / (count > 30000 ? 12 : count > 6000 ? 7 : 4.5)));
    const colours = DETAILS.flatMap((_, detail) => SIDES.map((_, side) => colourOf(side, detail)));
    const packed = new Uint32Array(Uint8Array.from(colours.flatMap((each) => [...each, 255])).buffer);
    for (let k = 0; k < count; k++) {
      const colour = packed[SIDES.length * this.#detail(indexes[k]) + sideOf(this.entities.force(indexes[k]))];
      const first = Math.min(pixels[2 * k + 1] | 0, height - size) * width + Math.min(pixels[2 * k] | 0, width - size);
      for (let row = first; row < first + size * width; row += width) {
        for (let at = row; at < row + size; at++) cells[at] = colour;
      }
    }
    this.pen.putImageData(this.image, 0, 0);
  }

  #drawSymbols() {
    const { pen, layers, entities } = this, { count, indexes, pixels } = this.#seen;
    const size = 2 * Math.round(layers.unit * (count > 400 ? 0.4 : 0.62)), reach = LEADER_S / this.camera.metresAPixel;
    layers.stroke("#93a3b488", 1, [], () => {
      for (let k = 0; k < count && count <= 400; k++) {
        const [east, north] = entities.velocities.subarray(2 * indexes[k], 2 * indexes[k] + 2);
        const length = Math.min(reach, (3 * layers.unit) / Math.hypot(east, north));
        pen.moveTo(pixels[2 * k], pixels[2 * k + 1]);
        pen.lineTo(pixels[2 * k] + east * length, pixels[2 * k + 1] - north * length);
      }
    });
    const labelled = new Set(); // cells of the screen, so that names do not pile up
    for (let k = 0; k < count; k++) {
      const n = indexes[k], left = Math.round(pixels[2 * k]), top = Math.round(pixels[2 * k + 1]);
      const symbol = symbolOf(size, sideOf(entities.force(n)), entities.domain(n), entities.kind(n), this.#detail(n), +entities.isDestroyed(n));
      pen.drawImage(symbol, left - size / 2, top - size / 2);
      const cell = `${Math.round(left / (6 * layers.unit))} ${Math.round(top / (1.5 * layers.unit))}`;
      if (count <= MOST_LABELS && !labelled.has(cell) && labelled.add(cell)) {
        layers.label(entities.marking(n) || entities.id(n), left + 0.7 * size, top + size / 4, "#c5d0db", "left");
      }
    }
  }

  #chosenPlace(elapsed_s) {
    const { places, velocities } = this.entities, n = this.chosen?.index;
    return n >= 0 ? [0, 1].map((axis) => places[2 * n + axis] + velocities[2 * n + axis] * elapsed_s) : this.chosen?.place;
  }

  #entityAt(left, top) {
    const { count, indexes, pixels } = this.#seen;
    let nearest = null, least = this.layers.unit;
    for (let k = 0; k < count; k++) {
      const gap = Math.hypot(pixels[2 * k] - left, pixels[2 * k + 1] - top);
      if (gap < least) [nearest, least] = [indexes[k], gap];
    }
    return nearest === null ? null : this.entities.id(nearest);
  }
}
