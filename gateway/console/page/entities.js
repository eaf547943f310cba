// The entities of one scene, in columns. Places are in Mercator's projection, in metres at the equator.

export const RADIUS_M = 6378137;
const RADIAN = Math.PI / 180;
const MARKING_BYTES = 11;
const LOOKS = 5; // force, damage, detail, kind and domain

let meridian = null; // longitudes are taken within half a turn of this, so that the date line splits nothing

export function project(longitude, latitude) {
  meridian ??= longitude;
  const east = longitude - 360 * Math.round((longitude - meridian) / 360);
  return [RADIUS_M * RADIAN * east, RADIUS_M * Math.atanh(Math.sin(RADIAN * Math.max(-88, Math.min(88, latitude))))];
}

export const longitudeOf = (x) => x / RADIUS_M / RADIAN;
export const latitudeOf = (y) => Math.asin(Math.tanh(y / RADIUS_M)) / RADIAN;
export const stretchAt = (y) => Math.cosh(y / RADIUS_M); // the map's metres for each on the ground

export class Entities {
  // `scene.py` writes the columns.
  constructor(buffer = new ArrayBuffer(0), at = 0, count = 0) {
    const column = (Kind, width) => {
      const made = new Kind(buffer, at, width * count);
      at += made.byteLength;
      return made;
    };
    this.count = count;
    this.places = column(Float64Array, 2);
    this.velocities = column(Float32Array, 2);
    this.ids = column(Uint16Array, 4); // number, application, site and exercise
    this.looks = column(Uint8Array, LOOKS);
    this.markings = column(Uint8Array, MARKING_BYTES);
    for (let n = 0; n < 2 * count; n += 2) {
      [this.places[n], this.places[n + 1]] = project(this.places[n], this.places[n + 1]);
      this.velocities[n] *= RADIUS_M * RADIAN;
      this.velocities[n + 1] *= RADIUS_M * RADIAN * stretchAt(this.places[n + 1]);
    }
  }

  force(n) { return this.looks[LOOKS * n]; }
  isDestroyed(n) { return this.looks[LOOKS * n + 1] === 3; }
  detail(n) { return this.looks[LOOKS * n + 2]; }
  kind(n) { return this.looks[LOOKS * n + 3]; }
  domain(n) { return this.looks[LOOKS * n + 4]; }
  id(n) { return `${this.ids[4 * n + 2]}:${this.ids[4 * n + 1]}:${this.ids[4 * n]}`; }

  marking(n) {
    let text = "";
    for (let at = MARKING_BYTES * n; at < MARKING_BYTES * (n + 1) && this.markings[at]; at++) {
      text += String.fromCharCode(this.markings[at]);
    }
    return text.trim();
  }

  indexOf(id) {
    const [site, application, number] = id.split(":").map(Number);
    for (let n = 0; n < this.count; n++) {
      if (this.ids[4 * n] === number && this.ids[4 * n + 1] === application && this.ids[4 * n + 2] === site) return n;
    }
    return -1;
  }

  // Those whose marking or id begins as the text does.
  search(text, most) {
    const source = text.replace(/\*+/g, "*").replace(/[^\w*?]/g, "\\$&").replaceAll("?", ".").replaceAll("*", ".*");
    const pattern = new RegExp(`^${source}`, "i"), mayBeId = /^[\d:*]+$/.test(text), found = [];
    for (let n = 0; n < this.count && found.length < most; n++) {
      if (pattern.test(this.marking(n)) || (mayBeId && pattern.test(this.id(n)))) found.push(n);
    }
    return found;
  }
}
