// Which part of the world the map shows, and the mouse, touch and keys that move it.

import { RADIUS_M } from "./entities.js";

const CLICK_PIXELS = 5;

export class Camera {
  x = 0;
  y = 0;
  metresAPixel = 20000;

  constructor(canvas, onMove, onClick) {
    Object.assign(this, { canvas, onMove });
    const pixelOf = (event) => [event.offsetX * devicePixelRatio, event.offsetY * devicePixelRatio];
    let last = null, dragged = 0;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      [last, dragged] = [pixelOf(event), 0];
    };
    canvas.onpointermove = (event) => {
      if (!last) return;
      const now = pixelOf(event);
      dragged += Math.hypot(now[0] - last[0], now[1] - last[1]);
      this.pan(last[0] - now[0], last[1] - now[1]);
      last = now;
    };
    canvas.onpointerup = (event) => {
      if (last && dragged < CLICK_PIXELS * devicePixelRatio) onClick(...pixelOf(event));
      last = null;
    };
    canvas.onpointercancel = () => (last = null);
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoom(Math.exp(event.deltaY * (event.deltaMode ? 0.05 : 0.002)), ...pixelOf(event));
    };
    canvas.onkeydown = ({ key }) => {
      const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[key];
      if (way) this.pan(...way.map((each) => (each * canvas.height) / 8));
      else if ("+=-".includes(key)) this.zoom(key === "-" ? 1.5 : 1 / 1.5);
    };
  }

  toScreen(x, y) {
    return [this.canvas.width / 2 + (x - this.x) / this.metresAPixel, this.canvas.height / 2 - (y - this.y) / this.metresAPixel];
  }

  toWorld(left, top) {
    return [this.x + (left - this.canvas.width / 2) * this.metresAPixel, this.y - (top - this.canvas.height / 2) * this.metresAPixel];
  }

  pan(right, down) {
    this.moveTo(this.x + right * this.metresAPixel, this.y - down * this.metresAPixel, this.metresAPixel);
  }

  // The place under that pixel stays there.
  zoom(factor, left = this.canvas.width / 2, top = this.canvas.height / 2) {
    const [x, y] = this.toWorld(left, top), metresAPixel = Math.min(50000, Math.max(0.05, this.metresAPixel * factor));
    const ratio = metresAPixel / this.metresAPixel;
    this.moveTo(x + (this.x - x) * ratio, y + (this.y - y) * ratio, metresAPixel);
  }

  // A few strays, such as one that was never placed, would leave all the others in one dot.
  fit(places) {
    if (!places.length) return;
    const [[west, east], [south, north]] = [0, 1].map((axis) => {
      const sorted = Float64Array.from(places, (place) => place[axis]).sort(), strays = Math.floor(places.length / 200);
      return [sorted[strays], sorted.at(-1 - strays)];
    });
    const metresAPixel = 1.25 * Math.max((east - west) / this.canvas.width, (north - south) / this.canvas.height, 1);
    this.moveTo((west + east) / 2, (south + north) / 2, metresAPixel);
  }

  moveTo(x, y, metresAPixel) {
    Object.assign(this, { x, y: Math.max(-4 * RADIUS_M, Math.min(4 * RADIUS_M, y)), metresAPixel });
    this.onMove();
  }
}
