// Asks the switch for its state every few seconds, and draws it.
import { byId, count, html, plain, rate, refreshTip, show, tag } from "./dom.js";
import { drawFabric } from "./fabric.js";
import { drawGroups, isLive, lagText, markStuck, titleOf, treeOf } from "./groups.js";
import { ails, drawLinks, peerText } from "./links.js";
import { PAIRS, addRates, drawMatrix } from "./matrix.js";

const PERIOD_MS = 2000,
  TIMEOUT_MS = 5000;
// A switch with thousands of groups takes long to list them, and is then left alone this many times as long.
const REST = 10,
  PERIOD_MAX_MS = 20000;
const RETRY_MS = 250,
  RETRIES = 5; // while some switch has not reported

const view = { paused: false, total: false, picked: null };
let state = null; // the last answers
let failure = null;
let period = PERIOD_MS;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

class Outage extends Error {}

async function get(noun) {
  let response;
  try {
    response = await fetch(`api/${noun}`, { cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (response.ok) return await response.json();
  } catch (error) {
    const causes = {
      TimeoutError: `no reply within ${TIMEOUT_MS / 1000} s`,
      SyntaxError: "its reply is not JSON",
    };
    throw new Outage(causes[error.name] ?? "the connection failed");
  }
  throw new Outage(`it answers ${response.status} for ${noun}`);
}

async function getFabric() {
  let fabric = await get("topology");
  for (let tries = 0; !fabric.complete && tries < RETRIES; tries++) {
    await sleep(RETRY_MS);
    fabric = await get("topology");
  }
  const portKey = (row) => JSON.stringify([row.switch, row.port]);
  const hosts = new Map(fabric.links.map((link) => [portKey(link), []]));
  for (const host of fabric.hosts) hosts.get(portKey(host)).push(host);
  for (const link of fabric.links) link.hosts = link.peer_kind === "switch" ? [] : hosts.get(portKey(link));
  return fabric;
}

async function ask() {
  const began = performance.now();
  const [self] = await get("switch");
  const groups = await get("group"),
    trees = await get("tree");
  const pairs = (await get(`matrix?top=${PAIRS}`)).filter((pair) => pair.source),
    at = performance.now();

  addRates(pairs, state?.pairs, (at - state?.at) / 1000);
  markStuck(groups, state?.groups ?? []);
  period = Math.min(PERIOD_MAX_MS, Math.max(PERIOD_MS, REST * (at - began)));
  return { self, groups, trees, pairs, at, fabric: await getFabric(), time: new Date() };
}

function findingsOf({ fabric, groups }) {
  const place = (row) => `${row.switch}, port ${row.port}`;
  const ailment = (link) =>
    link.condition === "lossy"
      ? `loses ${link.loss_percent}% of its datagrams`
      : "queues datagrams far longer than the others do";
  return [
    ...fabric.problems.map((row) => ["bad", row.problem, place(row), row.detail]),
    ...fabric.links
      .filter(ails)
      .map((link) => ["warn", link.condition, place(link), `the link to ${peerText(link)} ${ailment(link)}`]),
    ...groups
      .filter((group) => isLive(group) && group.last)
      .map((group) => ["warn", "straggler", titleOf(group), lagText(group)]),
    ...groups
      .filter((group) => group.stuck)
      .map((group) => [
        "warn",
        "waiting",
        titleOf(group),
        `stands still and waits for ${group.waiting_for.join(", ")}`,
      ]),
  ];
}

function uptime(seconds) {
  const [length, unit] = [
    [86400, "day"],
    [3600, "hour"],
    [60, "minute"],
  ].find(([each]) => seconds >= each) ?? [1, "second"];
  return count(Math.floor(seconds / length), unit);
}

function drawSummary({ self, fabric, groups }) {
  const findings = findingsOf(state);
  const edge = fabric.links.filter((link) => link.peer_kind === "host");
  const sum = (key) => rate(edge.reduce((total, link) => total + link[key], 0));
  const answered = fabric.switches.filter((row) => row.answered).length,
    all = fabric.switches.length;
  const figures = [
    ["Switches", answered < all ? `${answered} of ${all}` : all, answered < all],
    ["Hosts", fabric.hosts.length],
    ["Groups here", groups.filter(isLive).length],
    ["From hosts", sum("rx_bps")],
    ["To hosts", sum("tx_bps")],
    ["Needs attention", findings.length || "Nothing", findings.length > 0],
  ];

  document.title = plain(`${self.name} · Tributary`);
  show("name", self.name);
  show("about", `${self.address} · version ${self.version} · up ${uptime(self.uptime_s)}`);
  show(
    "figures",
    figures.map(([name, value, bad]) =>
      html("div", {}, html("dt", {}, name), html("dd", { class: [bad && "bad"] }, value)),
    ),
  );
  byId("attention").hidden = !findings.length;
  show(
    "findings",
    findings.map(([tone, kind, place, detail]) =>
      html("li", {}, tag(tone, kind), html("b", {}, place), detail),
    ),
  );
}

function drawStatus() {
  const [tone, text] = view.paused ? ["", "Paused"] : failure ? ["bad", "Not answering"] : ["good", "Live"];
  const since = state ? ` This is how it stood at ${state.time.toLocaleTimeString()}.` : "";

  byId("status").className = tone;
  if (byId("status").textContent !== text) show("status", text);
  byId("outage").hidden = !failure;
  document.body.classList.toggle("stale", Boolean(failure));
  const notice = failure ? `The switch is not answering: ${failure}.${since} The page keeps trying.` : "";
  if (byId("outage").textContent !== notice) show("outage", notice);
}

function draw() {
  if (!state) return;
  const tree = treeOf(state.trees, view.picked);

  drawSummary(state);
  show(
    "fabric-note",
    tree.length ? `with the tree of ${titleOf(tree[0])}` : "the busier direction of each link",
  );
  drawFabric(state.fabric, tree.length ? new Map(tree.map((row) => [row.switch, row.parent])) : null);
  drawGroups(state.groups, state.trees, view.picked, (key) =>
    change({ picked: key === view.picked ? null : key }),
  );
  drawMatrix(state.pairs, state.fabric, view.total);
  drawLinks(state.fabric);
  refreshTip();
}

function change(changes) {
  Object.assign(view, changes);
  byId("pause").setAttribute("aria-pressed", view.paused);
  byId("matrix-rate").setAttribute("aria-pressed", !view.total);
  byId("matrix-total").setAttribute("aria-pressed", view.total);
  drawStatus();
  draw();
}

async function refresh() {
  try {
    const fresh = await ask();
    if (!view.paused) state = fresh;
    failure = null;
  } catch (error) {
    failure = error instanceof Outage ? error.message : `this page cannot read its answers (${error})`;
  }
  drawStatus();
  if (!failure && !view.paused) draw();
}

byId("pause").addEventListener("click", () => change({ paused: !view.paused }));
byId("matrix-rate").addEventListener("click", () => change({ total: false }));
byId("matrix-total").addEventListener("click", () => change({ total: true }));
byId("filter").addEventListener("input", () => state && drawLinks(state.fabric));
addEventListener("resize", draw);

// One question at a time, and none for a page that nobody sees. A fault in drawing must not end the loop.
for (;;) {
  const asks = !view.paused && !document.hidden,
    first = !state;
  if (asks) await refresh().catch(reportError);
  await sleep(asks && !first && !failure ? period : PERIOD_MS / (failure ? 1 : 4));
}
