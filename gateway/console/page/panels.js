// The lists and tables beside the map.

import { loadOf, moodOf, severityOf } from "./diagram.js";
import { DETAILS, FULL, SIDES, drawSymbol } from "./symbols.js";
import { byId, counted, duration, element, fillTable, frequency, percent, rate } from "./words.js";

const MOST_ROWS = 40;
const QUALITIES = {
  exact: ["exact", "good"], opus_12k: ["Opus", "busy"], opus_8k: ["Opus", "busy"],
  codec2_3200: ["Codec 2", "warn"], codec2_1600: ["Codec 2", "warn"], refused: ["refused", "bad"],
};
const SIGHTS = { true: ["sees it", "good"], false: ["does not see it", "bad"], null: ["may not see it", "warn"] };

const remark = (mood, lead, text) => element("li", mood, element("b", "", lead), element("span", "", ` ${text}`));

export function showVerdict(text, mood) {
  Object.assign(byId("verdict"), { textContent: text, className: mood });
}

export function showProblems({ sites, invalid }) {
  const problems = sites.flatMap((site) => site.problems.map((each) => ({ ...each, site: site.site })));
  const items = [
    ...problems.toSorted((one, other) => other.is_fault - one.is_fault).map((each) => remark(each.is_fault ? "bad" : "warn", `${each.site}:`, `${each.text}.`)),
    ...invalid.map((each) => remark("warn", `${each.site}:`, `${each.address || each.simulator || "a sender"} sends what is not valid DIS: ${each.cause}.`)),
  ];
  byId("problems").replaceChildren(...(items.length ? items.slice(0, 200) : [element("li", "empty", "Nothing.")]));
  const silent = sites.filter((each) => ["silent", "late"].includes(each.standing)).length;
  const unwell = sites.filter((each) => each.healthy === false).length, unsaid = sites.filter((each) => each.healthy === null).length;
  if (silent) showVerdict(`${silent} of ${counted(sites.length, "site")} silent`, "bad");
  else if (unwell) showVerdict(`${unwell} of ${counted(sites.length, "site")} with a fault`, "bad");
  else if (problems.length) showVerdict(`${counted(sites.length, "site")} up, ${counted(problems.length, "warning")}`, "warn");
  else showVerdict(`${counted(sites.length - unsaid, "site")} healthy${unsaid ? `, ${unsaid} not saying` : ""}`, "good");
}

function bar(share) {
  return element("span", "", percent(share), Object.assign(element("meter"), { value: share, low: 0.9, high: 0.9, optimum: 0 }));
}

const PATH_MOODS = { "in use": "good", ready: "dim", down: "bad" };

export function showLines({ links }) {
  const ends = links.flatMap((link) => link.ends).toSorted((one, other) => Math.floor(severityOf(other)) - Math.floor(severityOf(one)));
  const paths = (end) => Object.entries(end.paths).map(([name, state]) => [`↳ ${name}`, element("span", PATH_MOODS[state], state), "", "", ""]);
  const rows = ends.slice(0, 200).flatMap((end) => [[
    `${end.site} → ${end.peer}`, element("span", moodOf(end), end.up ? end.level : "down"),
    ...(end.up ? [bar(loadOf(end)), percent(end.loss), duration(end.round_trip_s)] : ["", "", ""]),
  ], ...paths(end)]);
  fillTable(byId("lines"), ["Line", "Level", "Load ", "Loss ", "RTT "], rows, "This site has no peer.");
}

function fateOf(shot) {
  const sites = Map.groupBy(Object.keys(shot.sites), (site) => shot.sites[site]);
  const isRoutine = (fate) => ["delivered", "no_lan"].includes(fate);
  const odd = [...sites].filter(([fate]) => !isRoutine(fate)).map(([fate, names]) => `${fate.replace("_", " ")} at ${names.length > 2 ? `${names.length} sites` : names.join(", ")}`);
  const mood = shot.is_lost ? "bad" : sites.has("pending") || sites.has("unknown") ? "dim" : "good";
  const text = !shot.is_lost && sites.has("pending") ? "on its way" : odd.join("; ") || (sites.has("delivered") ? "delivered" : "no other LAN");
  return Object.assign(element("span", mood, text), { title: [...new Set(Object.values(shot.reasons))].join("\n") });
}

export function showShots(shots, onlyLost) {
  const rows = shots.map((shot) => [
    duration(Math.max(1, Math.round(shot.ago_s))),
    Object.assign(element("span", "", shot.is_hit ? "hit" : shot.kind === "fire" ? "fire" : "burst"), { title: `Event ${shot.event}` }),
    `${shot.shooter_marking || shot.shooter}${shot.target ? ` → ${shot.target_marking || shot.target}` : ""}`, fateOf(shot),
  ]);
  fillTable(byId("shots"), ["Ago", "Shot", "Shooter and target", "Fate"], rows, onlyLost ? "None has been lost." : "None yet.");
}

export function showTalkers({ talkers, site }) {
  const rows = talkers.slice(0, MOST_ROWS).map((each) => [each.simulator, site ? each.to : `${each.from} → ${each.to}`, each.mostly, rate(each.bps), percent(each.share)]);
  fillTable(byId("talkers"), ["Sim", site ? "To" : "Line", "Mostly", "Sending ", "Of line "], rows, "No simulator's traffic leaves this site.");
}

export function showNets({ peers, nets }) {
  const rows = peers.flatMap((peer) => peer.nets.map((net) => {
    const [quality, mood] = QUALITIES[net.quality], used = nets.find((each) => each.to === peer.name && each.frequency_hz === net.frequency_hz);
    return [frequency(net.frequency_hz), peer.name, element("span", mood, quality), String(net.talkers), used ? rate(used.bps) : ""];
  }));
  fillTable(byId("nets"), ["Net", "To", "Speech", "Talking ", "Sending "], rows.slice(0, MOST_ROWS), "Nobody is talking on this site's lines.");
}

export function showLegend({ entities, aggregates, unplaced }, isPeersView) {
  const entry = (name, side, domain, detail) => element("span", "dim", drawSymbol(48, side, domain, 1, detail, false), name);
  const entries = isPeersView
    ? DETAILS.map(({ name }, detail) => entry(name, 1, 1, detail)).toReversed()
    : [...[1, 2, 3, 0].map((side) => entry(SIDES[side], side, 1, FULL)), entry("air", 1, 2, FULL), entry("sea", 1, 3, FULL)];
  const counts = [counted(entities, "entity", "entities"), aggregates.length && counted(aggregates.length, "aggregate"), unplaced && `${unplaced} off the map`];
  byId("legend").replaceChildren(element("span", "", counts.filter(Boolean).join(", ")), ...entries);
}

export function showExplanation(text, reply) {
  const parts = (reply.entities ?? []).flatMap((entity) => [
    element("h3", "", `${entity.marking} `, element("span", "dim", entity.entity)),
    element("p", "dim", `Heard ${duration(entity.heard_ago_s)} ago, by way of ${entity.heard_on}.${entity.has_ended ? " It has ended." : ""}`),
    element("ul", "", ...entity.sites.map((site) => remark(SIGHTS[site.is_shown][1], `${site.site} ${SIGHTS[site.is_shown][0]}:`, `${site.reason}.`))),
  ]);
  if (!parts.length) parts.push(element("h3", "", text), element("p", "dim", reply.error ?? "No such entity is known here, or at any site that may tell of it."));
  if (reply.unreachable?.length) parts.push(element("p", "warn", `Cut off, and not asked: ${reply.unreachable.join(", ")}.`));
  byId("explanation").replaceChildren(...parts);
  byId("card").hidden = false;
}
