// What is said of a link wherever it appears, and the table of them all.
import { byId, byName, count, empty, html, rate, show, table, tag } from "./dom.js";

const ROWS = 200;
const LEAST_PEAK = 1e6; // so that an idle fabric's chatter does not look busy

export const load = (link) => Math.max(link.tx_bps, link.rx_bps);
export const peakOf = (links) => links.reduce((peak, link) => Math.max(peak, load(link)), LEAST_PEAK);
export const ails = (link) => link.condition === "lossy" || link.condition === "throttled";
export const isOff = (link) => link.state !== "forwarding" || link.connected === false;
export const toneOf = (link) => (link.problems.length ? "bad" : ails(link) && "warn");
export const hostText = (host) => [host.name, host.address ?? host.mac].filter(Boolean).join(" ");

export function stateText(link) {
  if (link.state !== "forwarding") return link.state;
  return link.connected === false ? "not connected" : ails(link) ? link.condition : "up";
}

export function peerText(link) {
  if (link.hosts.length > 1 && !link.peer) return count(link.hosts.length, "host");
  if (link.peer_kind === "host") return hostText(link.hosts[0]);
  return link.peer ?? (link.peer_kind ? "outside" : "");
}

export const linkTip = (link) => [
  `${link.switch}, port ${link.port}`,
  link.peer_kind
    ? `to ${peerText(link)}${link.peer_port ? `, port ${link.peer_port}` : ""}`
    : "Nothing has been heard here",
  link.hosts.length > 1 ? link.hosts.slice(0, 8).map(hostText) : link.hosts[0]?.address && link.hosts[0].mac,
  `${stateText(link)}, MTU ${link.mtu}`,
  `out ${rate(link.tx_bps)}, in ${rate(link.rx_bps)}`,
  link.loss_percent > 0 && `${link.loss_percent}% lost`,
  link.problems,
];

function meter(bits, peak) {
  const fill = html("i", {});
  fill.style.width = `${(100 * bits) / peak}%`;
  return [rate(bits), html("span", { class: "bar" }, fill)];
}

export function drawLinks({ links }) {
  const wanted = byId("filter").value.trim().toLowerCase();
  const words = (link) => [
    link.switch,
    link.port,
    link.peer,
    stateText(link),
    ...link.problems,
    ...link.hosts.map(hostText),
  ];
  const order = (link) => (toneOf(link) ? 0 : link.peer_kind === "switch" ? 1 : 2);
  const rows = links
    .filter((link) => words(link).join(" ").toLowerCase().includes(wanted))
    .sort((a, b) => order(a) - order(b) || byName(a.switch, b.switch) || byName(a.port, b.port));
  const peak = peakOf(links);
  const state = (link) => [
    tag(ails(link) ? "warn" : !isOff(link) && "good", stateText(link)),
    link.problems.map((problem) => tag("bad", problem)),
  ];
  const columns = [
    ["Switch", (link) => link.switch],
    ["Port", (link) => link.port],
    ["Peer", peerText],
    ["Its port", (link) => link.peer_port],
    ["State", state],
    ["MTU", (link) => link.mtu, "number"],
    ["Loss", (link) => link.loss_percent !== null && `${link.loss_percent}%`, "number"],
    ["Out", (link) => meter(link.tx_bps, peak), "number"],
    ["In", (link) => meter(link.rx_bps, peak), "number"],
  ];
  const shown = rows.slice(0, ROWS);

  show("links-note", shown.length < links.length ? `${shown.length} of ${links.length}` : links.length);
  show(
    "links",
    shown.length
      ? table(columns, shown, (link) => ({ tip: () => linkTip(link) }))
      : empty("No link matches the filter."),
  );
}
