// Who sends how much to whom, as a grid of senders by receivers.
import { byId, byName, empty, fit, heat, html, rate, scale, show, size, svg, textWidth } from "./dom.js";

export const PAIRS = 5000; // those with the most bytes
const ADDRESSES = 96; // the busiest
const IDLE_SHOWN = 32; // among more addresses than this, the idle ones are left out
const CELL_MAX = 30,
  LINE = 12,
  LABEL_MAX = 90,
  PAD = 6;

const pairKey = (pair) => `${pair.source} ${pair.destination}`;

// Gives each pair its rate since the earlier sample. A counter that fell has been cleared.
export function addRates(pairs, earlier, seconds) {
  const before = new Map(earlier?.map((pair) => [pairKey(pair), pair.bytes]));
  for (const pair of pairs) {
    const bytes = before.get(pairKey(pair));
    pair.bps = bytes <= pair.bytes ? (8 * (pair.bytes - bytes)) / seconds : 0;
  }
}

// Hosts keep the fabric's order, so that a rack is a block. Strangers and then switches follow.
function axisOf(pairs, fabric, valueOf) {
  const totals = new Map();
  for (const pair of pairs) {
    for (const end of [pair.source, pair.destination])
      totals.set(end, (totals.get(end) ?? 0) + valueOf(pair));
  }
  const known = new Map([
    ...fabric.hosts.map((host, place) => [host.address, { name: host.name, under: host.switch, place }]),
    ...fabric.switches.map((row) => [row.address, { name: row.name, place: fabric.hosts.length + 1 }]),
  ]);
  const busy = [...totals.keys()].filter((address) => totals.get(address) > 0);
  const axis = (totals.size > IDLE_SHOWN && busy.length ? busy : [...totals.keys()])
    .sort((a, b) => totals.get(b) - totals.get(a))
    .slice(0, ADDRESSES)
    .map((address) => ({ address, place: fabric.hosts.length, ...known.get(address) }))
    .sort((a, b) => a.place - b.place || byName(a.address, b.address));
  return { axis, all: totals.size };
}

export function drawMatrix(pairs, fabric, total) {
  if (!pairs.length) {
    show("matrix", empty("No IPv4 traffic has crossed this switch yet."));
    return;
  }
  const valueOf = (pair) => (total ? pair.bytes : pair.bps);
  const { axis, all } = axisOf(pairs, fabric, valueOf);
  const places = new Map(axis.map((end, index) => [end.address, index]));
  const label = (end) => end.name ?? end.address;
  const full = (end) => [end.name, end.address, end.under && `under ${end.under}`].filter(Boolean).join(" ");
  const margin = Math.min(LABEL_MAX, Math.max(...axis.map((end) => textWidth(label(end))))) + 8;
  const cell = Math.max(
    3,
    Math.min(CELL_MAX, Math.floor((Math.min(byId("matrix").clientWidth, 620) - margin - PAD) / axis.length)),
  );
  const side = cell * axis.length,
    extent = margin + side + PAD,
    every = Math.ceil(LINE / cell);
  const peak = pairs.reduce((most, pair) => Math.max(most, valueOf(pair)), total ? 1 : 1e3);

  const drawCell = (pair) => {
    const row = places.get(pair.source),
      column = places.get(pair.destination);
    const tip = () => [
      `from ${full(axis[row])}`,
      `to ${full(axis[column])}`,
      `${rate(pair.bps)} now, ${size(pair.bytes)} in all`,
    ];
    return (
      row !== undefined &&
      column !== undefined &&
      svg("rect", {
        class: ["cell", `h${heat(valueOf(pair) / peak)}`],
        x: column * cell,
        y: row * cell,
        width: cell - (cell > 5),
        height: cell - (cell > 5),
        tip,
      })
    );
  };
  const drawLabels = (end, index) => {
    const at = (index + 0.5) * cell + 3,
      text = fit(label(end), LABEL_MAX);
    return (
      (axis.length - 1 - index) % every === 0 && [
        svg("text", { x: -5, y: at, class: "small faint end" }, text),
        svg("text", { x: 5, y: at, class: "small faint", transform: "rotate(-90)" }, text),
      ]
    );
  };
  const rules = axis.map((end, index) =>
    cell > 5 || end.under !== axis[index + 1]?.under
      ? `M0 ${(index + 1) * cell - 0.5}H${side}M${(index + 1) * cell - 0.5} 0V${side}`
      : "",
  );

  show(
    "matrix",
    svg(
      "svg",
      {
        width: extent,
        height: extent,
        viewBox: `${-margin} ${-margin} ${extent} ${extent}`,
        role: "img",
        "aria-label": "The traffic matrix. tribctl matrix show lists it.",
      },
      svg("rect", { class: "ground", width: side, height: side }),
      svg("path", { class: "grid", d: rules.join("") }),
      pairs.map(drawCell),
      axis.map(drawLabels),
    ),
    html(
      "p",
      { class: "foot" },
      html(
        "span",
        { class: "quiet" },
        "Rows send to columns.",
        all > axis.length && ` The busiest ${axis.length} of ${all} addresses.`,
        pairs.length >= PAIRS && ` Only the ${PAIRS} largest pairs.`,
      ),
      html("span", { class: "scale" }, scale(total ? size(peak) : rate(peak))),
    ),
  );
}
