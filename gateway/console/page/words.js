// Elements and figures. Everything that a gateway says goes into the page as text, by way of these.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// A heading that ends with a space is that of a column of figures.
export function fillTable(table, headings, rows, whenEmpty) {
  const cell = (tag) => (content, place) => element(tag, headings[place].endsWith(" ") ? "figure" : "", content);
  const lines = rows.map((cells) => element("tr", "", ...cells.map(cell("td"))));
  if (lines.length) table.replaceChildren(element("tr", "", ...headings.map(cell("th"))), ...lines);
  else table.replaceChildren(element("tr", "", element("td", "empty", whenEmpty)));
}

function scaled(value, units) {
  const [size, unit] = units.find(([least]) => Math.abs(value) >= least) ?? units.at(-1);
  return `${Number((value / size).toPrecision(3)).toLocaleString("en")} ${unit}`;
}

export const rate = (bps) => scaled(bps, [[1e6, "Mbit/s"], [1e3, "kbit/s"], [1, "bit/s"]]);
export const distance = (metres) => scaled(metres, [[1e3, "km"], [1, "m"]]);
export const duration = (seconds) => scaled(seconds, [[3600, "h"], [60, "min"], [1, "s"], [1e-3, "ms"]]);
export const frequency = (hertz) => (hertz ? `${Number((hertz / 1e6).toFixed(4))} MHz` : "unknown");
export const percent = (share) => `${share > 0 && share < 0.095 ? (100 * share).toFixed(1) : Math.round(100 * share)}%`;
export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
export const clockTime = (date) => `${date.toISOString().slice(11, 19)} UTC`;
