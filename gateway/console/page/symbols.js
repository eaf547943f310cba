// Symbols after APP-6: the frame's shape and colour give the force, and its open side the domain.

const COLOURS = [[240, 214, 92], [92, 184, 255], [255, 110, 100], [104, 214, 140]];
export const SIDES = ["other", "friendly", "opposing", "neutral"];
const [OTHER, FRIENDLY, OPPOSING] = [0, 1, 2];
const [AIR, SURFACE, SUBSURFACE, SPACE] = [2, 3, 4, 5];
const [MUNITION, LIFE_FORM] = [2, 3];

// How brightly an entity is drawn in a peer's view, by its level of detail. The first is for the peer's own.
export const DETAILS = [
  { name: "its own, or not relayed", light: 0.3 }, { name: "denied", light: 0.3, isHollow: true, colour: [255, 120, 255] },
  { name: "not sent", light: 0.3, isHollow: true }, { name: "in an aggregate", light: 0.6, isHollow: true },
  { name: "far detail", light: 0.62 }, { name: "full detail", light: 1 },
];
export const FULL = DETAILS.length - 1;

export const sideOf = (force) => (force ? ((force - 1) % 3) + 1 : OTHER);

export function colourOf(side, detail = FULL) {
  const { light, colour } = DETAILS[detail];
  return (colour ?? COLOURS[side]).map((part) => Math.round(14 + (part - 14) * (colour ? 0.7 : light)));
}

function frame(pen, side, domain) {
  const up = domain === SUBSURFACE ? -1 : 1, isOpen = [AIR, SUBSURFACE, SPACE].includes(domain);
  const join = (...points) => points.forEach(([x, y]) => pen.lineTo(x, y * up));
  if (isOpen && side === OPPOSING) join([-0.8, 0.8], [-0.8, -0.2], [0, -1], [0.8, -0.2], [0.8, 0.8]);
  else if (isOpen && side <= FRIENDLY) pen.ellipse(0, 0.8 * up, 0.8, 1.7, 0, Math.PI, 0, up < 0);
  else if (isOpen) join([-0.75, 0.8], [-0.75, -0.8], [0.75, -0.8], [0.75, 0.8]);
  else if (side === OPPOSING) join([0, -1], [1, 0], [0, 1], [-1, 0], [0, -1]);
  else if (side === OTHER) for (const turn of [0, 1, 2, 3]) petal(pen, (turn * Math.PI) / 2);
  else if (side === FRIENDLY && domain === SURFACE) pen.arc(0, 0, 0.85, 0, 2 * Math.PI);
  else if (side === FRIENDLY) pen.rect(-1, -0.65, 2, 1.3);
  else pen.rect(-0.75, -0.75, 1.5, 1.5);
}

function petal(pen, angle) {
  pen.arc(0.45 * Math.cos(angle), 0.45 * Math.sin(angle), 0.45, angle - Math.PI / 2, angle + Math.PI / 2);
}

export function drawSymbol(pixels, side, domain, kind, detail, isDestroyed) {
  const canvas = Object.assign(document.createElement("canvas"), { width: pixels, height: pixels });
  const pen = canvas.getContext("2d"), size = kind === MUNITION ? 0.4 : kind === LIFE_FORM ? 0.62 : 1;
  pen.setTransform(0.42 * pixels * size, 0, 0, 0.42 * pixels * size, pixels / 2, pixels / 2);
  const colour = colourOf(side, detail).join();
  Object.assign(pen, { lineWidth: 0.22 / size, lineJoin: "round", strokeStyle: `rgb(${colour})` });
  pen.fillStyle = `rgba(${colour}, ${DETAILS[detail].isHollow || isDestroyed ? 0 : 0.45})`;
  frame(pen, side, kind === MUNITION ? 0 : domain);
  pen.fill();
  if (isDestroyed) for (const x of [-1, 1]) { pen.moveTo(x, -1); pen.lineTo(-x, 1); }
  pen.stroke();
  return canvas;
}

const drawn = new Map();

export function symbolOf(pixels, side, domain, kind, detail, isDestroyed) {
  const key = ((((pixels * 4 + side) * 8 + Math.min(domain, 7)) * 8 + Math.min(kind, 7)) * 8 + detail) * 2 + isDestroyed;
  if (!drawn.has(key)) drawn.set(key, drawSymbol(pixels, side, domain, kind, detail, isDestroyed));
  return drawn.get(key);
}
