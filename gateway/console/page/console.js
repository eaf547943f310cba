// Asks the console's process for each scene in turn, and ties the controls to the map and the panels.

import { drawDiagram } from "./diagram.js";
import { Entities, project } from "./entities.js";
import { ExerciseMap } from "./map.js";
import * as panels from "./panels.js";
import { byId, clockTime, element } from "./words.js";

const RETRY_MS = 1000, PATIENCE_MS = 8000, EVERY_SITE_SHOWN_MS = 30000, MOST_MATCHES = 8;

export const map = new ExerciseMap(byId("map"), (id) => (id ? explain(id, false) : closeCard()));
let scene = null, heard = null, everySite = null, asking = new AbortController(), questions = 0;

const isPressed = (id) => byId(id).ariaPressed === "true";

async function get(path, query, signal) {
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, { signal });
  if (response.status === 403) throw new Error("`longhaul console` has been started again. Open the new address that it printed.");
  return response;
}

const answerTo = (path, query = {}) => get(path, query).then((response) => response.json()).catch((error) => ({ error: error.message }));

async function nextScene() {
  const peer = byId("view").value, waitMs = PATIENCE_MS + (scene?.entities ?? 0) / 10;
  const signal = AbortSignal.any([(asking = new AbortController()).signal, AbortSignal.timeout(waitMs)]);
  const response = await get("scene", { peer, after: scene?.version ?? "" }, signal);
  if (response.headers.get("Content-Type") === "application/json") throw new Error((await response.json()).error);
  const buffer = await response.arrayBuffer(), size = new DataView(buffer).getUint32(0, true);
  scene = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 8, size)));
  map.show(scene, new Entities(buffer, 8 + size, scene.entities), Boolean(peer));
  heard = new Date();
  showScene();
}

function showScene() {
  document.body.className = "";
  byId("outage").hidden = true;
  byId("site").textContent = `at ${scene.site}`;
  document.title = `Longhaul at ${scene.site}`;
  const view = byId("view"), names = ["", ...scene.peers.map((each) => each.name)], chosen = view.value;
  if (String(names) !== String([...view.options].map((each) => each.value))) {
    view.replaceChildren(view.options[0], ...names.slice(1).map((name) => new Option(`what ${name} is sent`, name, false, name === chosen)));
  }
  drawDiagram(byId("diagram"), scene);
  panels.showProblems(scene);
  panels.showLines(scene);
  panels.showShots(isPressed("only-lost") ? scene.lost_shots : scene.shots, isPressed("only-lost"));
  byId("only-lost").className = scene.lost_shots.length ? "bad" : "";
  panels.showTalkers(everySite ?? scene);
  panels.showNets(scene);
  panels.showLegend(scene, Boolean(view.value));
}

function showOutage(error) {
  const cause = {
    TypeError: "The console's own process does not answer. Is `longhaul console` still running?",
    TimeoutError: "The gateway does not answer.",
  }[error.name] ?? error.message;
  const since = heard ? `Nothing below is newer than ${clockTime(heard)}. ` : "";
  Object.assign(byId("outage"), { hidden: false, textContent: `No word from the gateway. ${since}${cause}` });
  document.body.className = "stale";
  panels.showVerdict("Unknown", "bad");
  map.isFrozen = true;
}

async function follow() {
  for (;;) {
    try {
      await nextScene();
    } catch (error) {
      if (error.name === "AbortError") continue;
      showOutage(error);
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
}

async function explain(text, isCentred) {
  const question = ++questions;
  byId("matches").hidden = true;
  map.choose({ id: text }, isCentred);
  panels.showExplanation(text, { error: "Asking the other sites…" });
  const reply = await answerTo("explain", { entity: text }), first = reply.entities?.[0];
  if (question !== questions) return;
  panels.showExplanation(text, reply);
  if (first) map.choose({ id: first.entity, place: project(first.position[1], first.position[0]) }, isCentred);
}

function closeCard() {
  questions++;
  byId("card").hidden = byId("matches").hidden = true;
  map.choose(null);
}

byId("search").oninput = ({ target }) => {
  const { entities } = map, found = target.value.trim() ? entities.search(target.value.trim(), MOST_MATCHES) : [];
  const choice = (n) => Object.assign(element("button", "", `${entities.marking(n)} `, element("span", "dim", entities.id(n))), {
    onclick: () => explain(entities.id(n), true),
  });
  byId("matches").replaceChildren(...found.map((n) => element("li", "", choice(n))));
  byId("matches").hidden = !found.length;
};
byId("search").onkeydown = ({ key, target }) => {
  if (key === "Enter" && target.value.trim()) explain(target.value.trim(), true);
};
document.onkeydown = ({ key }) => {
  if (key === "Escape") closeCard();
};
byId("close").onclick = closeCard;
byId("view").onchange = () => asking.abort();
byId("fit").onclick = () => map.fit();
byId("zoom-in").onclick = () => map.camera.zoom(1 / 2);
byId("zoom-out").onclick = () => map.camera.zoom(2);
byId("only-lost").onclick = ({ target }) => {
  target.ariaPressed = !isPressed("only-lost");
  if (!document.body.className && scene) showScene();
};
// Asking costs every line a little, so it is done once for each press.
byId("ask-all").onclick = async ({ target }) => {
  target.ariaPressed = true;
  const reply = await answerTo("top");
  if (reply.talkers) panels.showTalkers((everySite = reply));
  setTimeout(() => {
    if (everySite === reply || !everySite) [everySite, target.ariaPressed] = [null, false];
  }, reply.talkers ? EVERY_SITE_SHOWN_MS : 0);
};
setInterval(() => (byId("clock").textContent = clockTime(new Date())), 250);

const overlay = await answerTo("overlay");
map.overlay = (overlay.error ? [] : overlay).map((each) => ({ ...each, points: each.points.map((point) => project(...point)) }));
follow();
