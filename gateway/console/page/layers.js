// All that the map draws besides entities. `unit` is the page's rem, in the canvas's pixels.

import { latitudeOf, longitudeOf, project, stretchAt } from "./entities.js";
import { colourOf, sideOf } from "./symbols.js";
import { distance } from "./words.js";

const DIM = "#93a3b4", SHOT_SHOWN_S = 20, MOST_LABELS = 60;

function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 5, 10].find((step) => step * power >= value);
}

export class Layers {
  constructor(pen, camera) {
    Object.assign(this, { pen, camera, unit: 16 });
  }

  label(text, left, top, colour, align = "center") {
    Object.assign(this.pen, { fillStyle: colour, textAlign: align });
    this.pen.fillText(text, left, top);
  }

  stroke(colour, width, dashes, trace, fill) {
    const { pen, unit } = this;
    pen.beginPath();
    trace();
    if (fill) { pen.fillStyle = fill; pen.fill(); }
    Object.assign(pen, { strokeStyle: colour, lineWidth: Math.max(1, (width * unit) / 16) });
    pen.setLineDash(dashes.map((each) => (each * unit) / 16));
    pen.stroke();
    pen.setLineDash([]);
  }

  // Returns its centre and radius on the screen.
  circle(at, radius_m, leastPixels = 0) {
    const [x, y] = project(...at), [left, top] = this.camera.toScreen(x, y);
    const radius = Math.max(leastPixels, (radius_m * stretchAt(y)) / this.camera.metresAPixel);
    this.pen.moveTo(left + radius, top);
    this.pen.arc(left, top, radius, 0, 2 * Math.PI);
    return [left, top, radius];
  }

  // Dashes along a shape that is far larger than the screen would take seconds to draw.
  dashes(size_m, ...pattern) {
    return size_m / this.camera.metresAPixel < 5000 ? pattern : [];
  }

  grid() {
    const { pen, camera, unit } = this, { width, height } = pen.canvas;
    const [west, north] = camera.toWorld(0, 0), [east, south] = camera.toWorld(width, height);
    const step = roundUp(longitudeOf(9 * unit * camera.metresAPixel)), digits = Math.max(0, -Math.floor(Math.log10(step)));
    const name = (degrees, signs) => `${Math.abs(degrees).toFixed(digits)}°${signs[+(degrees < 0)]}`;
    this.stroke("#1a2531", 1, [], () => {
      for (let at = Math.ceil(longitudeOf(west) / step) * step; at < longitudeOf(east); at += step) {
        const left = (width * (at - longitudeOf(west))) / longitudeOf(east - west);
        pen.moveTo(left, 0); pen.lineTo(left, height);
        this.label(name(at - 360 * Math.round(at / 360), "EW"), left, height - 0.4 * unit, DIM);
      }
      for (let at = Math.ceil(latitudeOf(south) / step) * step; at < Math.min(88, latitudeOf(north)); at += step) {
        const top = camera.toScreen(0, project(longitudeOf(camera.x), at)[1])[1];
        pen.moveTo(0, top); pen.lineTo(width, top);
        if (top < height - 4 * unit) this.label(name(at, "NS"), 0.4 * unit, top - 0.25 * unit, DIM, "left");
      }
    });
  }

  scale() {
    const { pen, camera, unit } = this, ground = camera.metresAPixel / stretchAt(camera.y);
    const metres = roundUp(4 * unit * ground), top = pen.canvas.height - 2 * unit, end = unit + metres / ground;
    this.stroke("#e3e9ef", 2, [], () => {
      for (const point of [[unit, top - unit / 3], [unit, top], [end, top], [end, top - unit / 3]]) pen.lineTo(...point);
    });
    this.label(distance(metres), (unit + end) / 2, top - unit / 2, "#e3e9ef");
  }

  // The overlay's shapes, and the areas that are polygons. Their points have been projected.
  shapes(shapes, colour, fill) {
    const named = shapes.filter((each) => each.name).length <= 4 * MOST_LABELS;
    for (const { kind, name, points } of shapes) {
      const pixels = points.map((point) => this.camera.toScreen(...point));
      this.stroke(colour, 1.4, [], () => {
        for (const [left, top] of pixels) {
          if (kind === "point") this.pen.rect(left - this.unit / 6, top - this.unit / 6, this.unit / 3, this.unit / 3);
          else this.pen.lineTo(left, top);
        }
        if (kind === "ring") this.pen.closePath();
      }, kind === "line" ? null : fill);
      const [left, top] = pixels.reduce((highest, each) => (each[1] < highest[1] ? each : highest));
      if (named) this.label(name, left, top - this.unit / 2, colour);
    }
  }

  areas(areas) {
    for (const { name, points, radius_m } of areas) {
      if (points.length > 1) {
        this.shapes([{ kind: "ring", name, points: points.map(([north, east]) => project(east, north)) }], "#58c7c0", "#58c7c00d");
      } else if (points.length) {
        let place;
        this.stroke("#58c7c0", 1.4, [], () => (place = this.circle(points[0].toReversed(), radius_m)), "#58c7c00d");
        this.label(name, place[0], place[1] - place[2] - this.unit / 2, "#58c7c0");
      }
    }
  }

  // One fill of all the circles shows their union, where outlines would be a thicket.
  zones(zones) {
    for (const [range, fill] of [["far_m", "#62b0f50e"], ["near_m", "#62b0f516"]]) {
      const outline = zones.length > 12 ? "#0000" : "#62b0f566";
      this.stroke(outline, 1, [], () => zones.forEach((zone) => this.circle(zone.at, zone[range])), fill);
    }
  }

  aggregates(aggregates) {
    for (const { at, diameter_m, force, marking, members } of aggregates) {
      const colour = colourOf(sideOf(force)).join(), dashes = this.dashes(diameter_m, 5, 4);
      let place;
      this.stroke(`rgb(${colour})`, 1.4, dashes, () => (place = this.circle(at, diameter_m / 2, this.unit)), `rgba(${colour}, .08)`);
      if (aggregates.length > 4 * MOST_LABELS) continue;
      this.label(members.toLocaleString("en"), place[0], place[1] + this.unit / 4, "#e3e9ef");
      if (place[2] > 2 * this.unit) this.label(marking, place[0], place[1] - place[2] - this.unit / 3, `rgb(${colour})`);
    }
  }

  shots(bursts, elapsed_s) {
    for (const { at, kind, ago_s, is_lost } of bursts) {
      const [left, top] = this.camera.toScreen(...project(...at)), size = this.unit * (kind === "fire" ? 0.45 : 0.85);
      const colour = `rgba(${is_lost ? "255, 120, 255" : "255, 190, 70"}, ${1 - (ago_s + elapsed_s) / SHOT_SHOWN_S})`;
      this.stroke(colour, 1.6, [], () => {
        for (let angle = 0; angle < 6.2; angle += Math.PI / 4) {
          this.pen.moveTo(left + 0.45 * size * Math.cos(angle), top + 0.45 * size * Math.sin(angle));
          this.pen.lineTo(left + size * Math.cos(angle), top + size * Math.sin(angle));
        }
      });
    }
  }
}
