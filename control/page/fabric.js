// Draws the switches in tiers, the links between them, and under each switch a tile for every other port.
import { byId, byName, fit, heat, rate, scale, show, svg, textWidth } from "./dom.js";
import { isOff, linkTip, load, peakOf, peerText, stateText, toneOf } from "./links.js";

const BOX = { width: 148, least: 84, height: 40 };
const ROOMY = { width: 84, height: 36, gap: 4, labelled: true };
const DENSE = { width: 14, height: 14, gap: 3, labelled: false };
const PAD = 8,
  GAP = 12,
  TIER_GAP = 96;
const ROOMY_ROWS = 10,
  LABELLED_WIRES = 12;

const warmthOf = (link, peak) => (load(link) < peak / 200 ? 0 : heat(load(link) / peak));
const spanOf = (cells, length, tile) => cells * (length + tile.gap) - tile.gap;

// Gives each switch of a tier its size, within an equal share of the width if that can be done.
function measure(tier, room, tile) {
  const share = (room + GAP) / tier.length - GAP;
  for (const node of tier) {
    const fitting = Math.floor((share - 2 * PAD + tile.gap) / (tile.width + tile.gap));
    const most = Math.max(fitting, Math.floor(BOX.least / tile.width));
    node.tile = tile;
    node.rows = Math.ceil(node.ports.length / most);
    node.columns = Math.ceil(node.ports.length / (node.rows || 1));
    node.boxWidth = Math.max(BOX.least, Math.min(BOX.width, share - 2 * PAD));
    node.width = Math.max(node.boxWidth, spanOf(node.columns, tile.width, tile)) + 2 * PAD;
    node.height = BOX.height + (node.rows ? spanOf(node.rows, tile.height, tile) + 2 * PAD : 0);
  }
  return tier.reduce((sum, node) => sum + node.width + GAP, -GAP);
}

function layOut(nodes, room) {
  const numbers = [...new Set(nodes.map((node) => node.tier))].sort((a, b) => b - a);
  const tiers = numbers.map((number) =>
    nodes.filter((node) => node.tier === number).sort((a, b) => byName(a.name, b.name)),
  );
  const widths = tiers.map((tier) => {
    const width = measure(tier, room, ROOMY);
    return width <= room + 1 && tier.every((node) => node.rows <= ROOMY_ROWS)
      ? width
      : measure(tier, room, DENSE);
  });
  const width = Math.max(room, ...widths);
  let y = 2;

  tiers.forEach((tier, index) => {
    const slack = (width - widths[index]) / tier.length;
    let x = slack / 2;
    for (const node of tier) {
      Object.assign(node, { x: x + node.width / 2, y, wires: { top: [], bottom: [] } });
      x += node.width + GAP + slack;
    }
    y += Math.max(...tier.map((node) => node.height)) + TIER_GAP;
  });
  return { width, height: y - TIER_GAP + 2 };
}

// Wires leave a switch side by side, in the order of their other ends, so that they do not cross there.
function anchor(node, side, wire) {
  const wires = node.wires[side];
  const step = Math.min(22, (node.boxWidth - 20) / wires.length);
  return {
    x: node.x + (wires.indexOf(wire) - (wires.length - 1) / 2) * step,
    y: node.y + (side === "top" ? 0 : node.height),
  };
}

function route(links, nodes) {
  const wires = links.map((link) => {
    const ends = [nodes.get(link.switch), nodes.get(link.peer)].sort((a, b) => b.y - a.y);
    const wire = { link, lower: ends[0], upper: ends[1], side: ends[0].y === ends[1].y ? "top" : "bottom" };
    wire.lower.wires.top.push(wire);
    wire.upper.wires[wire.side].push(wire);
    return wire;
  });
  for (const node of nodes.values()) {
    const farX = (wire) => (wire.lower === node ? wire.upper : wire.lower).x;
    for (const side of Object.values(node.wires)) side.sort((a, b) => farX(a) - farX(b));
  }
  return wires.map((wire) => ({
    ...wire,
    from: anchor(wire.lower, "top", wire),
    to: anchor(wire.upper, wire.side, wire),
  }));
}

function drawWire({ link, from, to, side }, peak, parents, thin) {
  const warmth = warmthOf(link, peak);
  const d =
    side === "top"
      ? `M${from.x} ${from.y}C${from.x} ${from.y - 44} ${to.x + 8} ${to.y - 44} ${to.x + 8} ${to.y}`
      : `M${from.x} ${from.y}L${to.x} ${to.y}`;
  const place = parents && (parents.get(link.switch) === link.peer ? "picked" : "aside");

  return svg(
    "g",
    { class: ["wire", `h${warmth}`, isOff(link) && "off", toneOf(link), place], tip: () => linkTip(link) },
    svg("path", { d, "stroke-width": 1.5 + warmth * (thin ? 0.2 : 0.5) }),
    svg("path", { d, class: "reach" }),
  );
}

// Each label slides along its wire to the first place that no other has taken.
function drawLabels(wires) {
  const taken = [];
  const isFree = (box) =>
    taken.every(
      (other) => Math.abs(other.y - box.y) > 17 || Math.abs(other.x - box.x) > (other.width + box.width) / 2,
    );

  return wires.map(({ link, from, to, side }) => {
    const text = isOff(link) ? stateText(link) : rate(load(link)),
      width = textWidth(text) + 12;
    const places =
      side === "top"
        ? [{ x: (from.x + to.x) / 2, y: from.y - 33, width }]
        : [0.22, 0.44, 0.66, 0.33, 0.55, 0.8].map((along) => ({
            x: from.x + (to.x - from.x) * along,
            y: from.y + (to.y - from.y) * along,
            width,
          }));
    const box = places.find(isFree) ?? places[0];

    taken.push(box);
    return svg(
      "g",
      { class: ["label", toneOf(link)], tip: () => linkTip(link) },
      svg("rect", { x: box.x - width / 2, y: box.y - 8, width, height: 16, rx: 8 }),
      svg("text", { x: box.x, y: box.y + 4, class: "small middle" }, text),
    );
  });
}

function drawPort(link, x, y, tile, peak) {
  const warmth = warmthOf(link, peak);
  const host = link.hosts.length === 1 && link.peer_kind === "host" && link.hosts[0];
  const name = host ? (host.name ?? host.address ?? link.port) : peerText(link) || link.port;
  const line = (offset, text) =>
    svg("text", { x: x + tile.width / 2, y: y + offset, class: "small middle" }, fit(text, tile.width - 4));

  return svg(
    "g",
    { class: ["port", `h${warmth}`, isOff(link) && "off", toneOf(link)], tip: () => linkTip(link) },
    svg("rect", { x, y, width: tile.width, height: tile.height, rx: tile.labelled ? 5 : 3 }),
    tile.labelled && [line(15, name), line(29, isOff(link) ? link.state : rate(load(link)))],
  );
}

function drawSwitch(node, fabric, peak, parents) {
  const { x, y, tile, columns } = node;
  const left = x - spanOf(columns, tile.width, tile) / 2,
    top = y + BOX.height + PAD;
  const self = node.name === fabric.asked,
    room = node.boxWidth - 10;
  const tip = () => [
    node.name,
    node.address,
    self && "It serves this page",
    !node.answered && "It has not reported",
    node.left_out > 0 && `${node.left_out} neighbours did not fit its report`,
  ];

  return [
    node.rows > 0 &&
      svg("rect", {
        class: "rack",
        x: x - node.width / 2,
        y: y + BOX.height / 2,
        width: node.width,
        height: node.height - BOX.height / 2,
        rx: 8,
      }),
    node.ports.map((link, index) =>
      drawPort(
        link,
        left + (index % columns) * (tile.width + tile.gap),
        top + Math.floor(index / columns) * (tile.height + tile.gap),
        tile,
        peak,
      ),
    ),
    svg(
      "g",
      {
        class: ["switch", self && "self", !node.answered && "silent", parents?.has(node.name) && "picked"],
        tip,
      },
      svg("rect", { x: x - node.boxWidth / 2, y, width: node.boxWidth, height: BOX.height, rx: 8 }),
      svg("text", { x, y: y + 17, class: "strong middle" }, fit(node.name, room, "bold 13px")),
      svg(
        "text",
        { x, y: y + 32, class: "small faint middle" },
        fit(node.answered ? (node.address ?? "") : "no report", room),
      ),
    ),
  ];
}

// `parents` is the tree to pick out, from each switch to its parent, or null.
export function drawFabric(fabric, parents) {
  const nodes = new Map(fabric.switches.map((row) => [row.name, { ...row, ports: [] }]));
  const between = fabric.links.filter((link) => link.peer_kind === "switch");
  const peak = peakOf(fabric.links);

  for (const link of fabric.links) {
    if (link.peer_kind !== "switch") nodes.get(link.switch).ports.push(link);
  }
  const { width, height } = layOut([...nodes.values()], byId("fabric").clientWidth - 4);
  const wires = route(between, nodes);
  const many = wires.length > LABELLED_WIRES;
  const above = wires.some((wire) => wire.side === "top" && wire.lower.y < TIER_GAP) ? 44 : 0;
  const labels = !many && drawLabels(wires);

  wires.sort((a, b) => Boolean(toneOf(a.link)) - Boolean(toneOf(b.link)) || load(a.link) - load(b.link));
  show("fabric-scale", scale(rate(peak)));
  show(
    "fabric",
    svg(
      "svg",
      {
        width: width + 2,
        height: height + above,
        viewBox: `-1 ${-above} ${width + 2} ${height + above}`,
        role: "img",
        "aria-label": "The fabric. The table of links has the same facts.",
      },
      wires.map((wire) => drawWire(wire, peak, parents, many)),
      labels,
      [...nodes.values()].map((node) => drawSwitch(node, fabric, peak, parents)),
    ),
  );
}
