// The sites and links, in rings around the site that has the most links.

import { percent } from "./words.js";

const WIDTH = 420, HEIGHT = 300, MOST_LABELLED = 9, MOST_NAMED = 30, HEAVY_LOSS = 0.1;

export function moodOf(end) {
  if (!end.up || end.level === "shedding") return "bad";
  return end.level === "thinned" || end.loss >= HEAVY_LOSS ? "warn" : end.level === "coarse" ? "busy" : "good";
}

export const loadOf = (end) => (end.up ? Math.min(1, end.sent_bps / Math.max(1, end.rate_bps)) : 0);
export const severityOf = (end) => ["good", "busy", "warn", "bad"].indexOf(moodOf(end)) + loadOf(end) / 2;

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// Each site has a slice of the circle in proportion to the sites that hang from it.
function layOut(names, pairs) {
  const neighbours = new Map(names.map((name) => [name, []]));
  for (const [one, other] of pairs) { neighbours.get(one).push(other); neighbours.get(other).push(one); }
  const busiest = names.toSorted((one, other) => neighbours.get(other).length - neighbours.get(one).length)[0];
  const nodes = new Map([[busiest, { depth: 0, children: [] }]]);
  for (const [name, node] of nodes) {
    for (const next of neighbours.get(name).toSorted()) {
      if (!nodes.has(next)) node.children.push(nodes.set(next, { depth: node.depth + 1, children: [] }).get(next));
    }
  }
  const root = nodes.get(busiest);
  for (const name of names) if (!nodes.has(name)) root.children.push(nodes.set(name, { depth: 1, children: [] }).get(name));
  const isRing = names.length === 2 || (pairs.length >= names.length && names.length <= 8);
  const top = isRing ? { depth: 0, children: [...nodes.values()].map((node) => Object.assign(node, { depth: 1, children: [] })) } : root;
  const leaves = (node) => node.children.reduce((sum, each) => sum + leaves(each), 0) || 1;
  const deepest = Math.max(1, ...[...nodes.values()].map((node) => node.depth));
  const spread = (node, from, to) => {
    const angle = (from + to) / 2, reach = node.depth / deepest, share = (to - from) / leaves(node);
    node.at = [WIDTH / 2 + (WIDTH / 2 - 52) * reach * Math.sin(angle), HEIGHT / 2 - (HEIGHT / 2 - 42) * reach * Math.cos(angle)];
    for (const child of node.children) spread(child, from, (from += share * leaves(child)));
  };
  spread(top, 0, 2 * Math.PI);
  return new Map([...nodes].map(([name, node]) => [name, node.at]));
}

function drawLink(link, places, isLabelled) {
  const worst = link.ends.toSorted((one, other) => severityOf(other) - severityOf(one))[0];
  const [[x1, y1], [x2, y2]] = link.sites.map((name) => places.get(name)), load = Math.max(...link.ends.map(loadOf));
  const loss = Math.max(...link.ends.map((end) => end.loss));
  const notes = [worst.level !== "clear" && worst.level, loss >= 0.005 && `${percent(loss)} loss`].filter(Boolean);
  const words = link.up ? [`${percent(load)} full`, notes.join(", ")] : ["down"];
  const along = 0.5 + 0.06 * Math.sign(Math.hypot(x2 - WIDTH / 2, y2 - HEIGHT / 2) - Math.hypot(x1 - WIDTH / 2, y1 - HEIGHT / 2));
  const labels = words.map((text, n) => shape("text", { x: x1 + along * (x2 - x1), y: y1 + along * (y2 - y1) + 14 * n }, text));
  return shape(
    "g", { class: moodOf(worst) }, shape("title", {}, `${link.sites.join(" to ")}: ${words.join(" ")}`),
    shape("line", { x1, y1, x2, y2, "stroke-width": (isLabelled ? 2 : 1) * (1 + 2.5 * load) }), ...(isLabelled ? labels : []),
  );
}

function drawSite(name, site, [x, y], count, isHere) {
  const isSilent = site && !["reporting", "private"].includes(site.standing);
  const mood = site?.healthy === false ? "bad" : !site?.healthy ? "dim" : site.problems.length ? "warn" : "good";
  const state = !site ? "not relayed here" : isSilent ? site.standing : site.standing === "private" ? "does not say" : isHere ? "this site" : "";
  const radius = count > MOST_NAMED ? 5 : 12, isAbove = y < HEIGHT / 2 + 1, top = isAbove ? y - radius - (state ? 20 : 6) : y + radius + 16;
  const labels = [shape("text", { class: "name", x, y: top }, name.length > 14 ? `${name.slice(0, 13)}…` : name), shape("text", { x, y: top + 14 }, state)];
  return shape(
    "g", { class: `${mood} ${isSilent ? "silent" : ""}` }, shape("title", {}, name),
    shape("circle", { cx: x, cy: y, r: radius }), ...(count <= MOST_NAMED || mood === "bad" ? labels : []),
  );
}

export function drawDiagram(svg, { site: here, sites, links }) {
  const known = new Map(sites.map((each) => [each.site, each])), pairs = links.map((link) => link.sites);
  const names = [...new Set([here, ...known.keys(), ...pairs.flat()])];
  const routes = sites.filter((each) => each.site !== here).map((each) => [each.by_way_of.at(-1) ?? here, each.site]);
  const unreported = routes.filter(([one, other]) => names.includes(one) && !pairs.some((pair) => pair.includes(one) && pair.includes(other)));
  const places = layOut(names, [...pairs, ...unreported]);
  svg.setAttribute("viewBox", `0 0 ${WIDTH} ${HEIGHT}`);
  svg.replaceChildren(
    ...unreported.map((pair) => pair.map((name) => places.get(name))).map(([[x1, y1], [x2, y2]]) => shape("line", { class: "dim", x1, y1, x2, y2 })),
    ...links.map((link) => drawLink(link, places, links.length <= MOST_LABELLED)),
    ...names.map((name) => drawSite(name, known.get(name), places.get(name), names.length, name === here)),
  );
}
