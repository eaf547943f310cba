// Reads a list of field configs, and prints how Grafana's own library shows each value with each.
const { JSDOM } = require("jsdom");
const { window } = new JSDOM("", { url: "http://localhost/" });
Object.assign(globalThis, { window, document: window.document, self: window });
globalThis.navigator ??= window.navigator;
const { createTheme, getDisplayProcessor } = require("@grafana/data");

const theme = createTheme();
const shown = JSON.parse(require("fs").readFileSync(0, "utf8")).map((config) => {
  const display = getDisplayProcessor({ theme, field: { type: "number", config: { color: { mode: "thresholds" }, ...config } } });
  return { absent: [null, undefined, NaN].map((value) => display(value).color), present: [0, 1].map((value) => display(value).color) };
});
console.log(JSON.stringify({ green: theme.visualization.getColorByName("green"), shown }));
