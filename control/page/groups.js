// The table of groups, and the trees of the first few.
import { byId, byName, duration, empty, fit, html, show, size, svg, table, tag, textWidth } from "./dom.js";

const ROWS = 100,
  ENDED_ROWS = 5,
  TREES = 3;
const NODE = { width: 110, height: 24, column: 150, row: 31 };
const TONES = { active: "good", forming: "warn", recovering: "warn", failed: "bad" };

export const keyOf = (row) => JSON.stringify([row.tenant, row.job, row.name]);
export const titleOf = (row) =>
  [row.tenant !== "default" && row.tenant, row.job, row.name].filter(Boolean).join(" / ");
export const isLive = (group) => group.state !== "ended" && group.state !== "failed";
export const treeOf = (trees, key) => trees.filter((row) => keyOf(row) === key);

// Any busy group waits for somebody at any moment. That matters once nothing has moved since the last look.
export function markStuck(groups, earlier) {
  const progress = (group) =>
    JSON.stringify([keyOf(group), group.operations, group.in_bytes, group.waiting_for]);
  const before = new Set(earlier.filter(isLive).map(progress));
  for (const group of groups) {
    group.stuck = group.state === "active" && group.waiting_for.length > 0 && before.has(progress(group));
  }
}

export function lagText(group) {
  const place = [group.last_host, group.last_switch].filter(Boolean).join(" under ");
  const link = group.last_link && group.last_link !== "good" ? `; its link is ${group.last_link}` : "";
  return `${group.last}${group.last_host ? ` (${place})` : ""} is habitually last, by ${duration(group.last_by_us)}${link}`;
}

function drawTree(rows, group, picked) {
  const nodes = new Map(rows.map((row) => [row.switch, { ...row, x: 1 + row.level * NODE.column }]));
  const width = byId("tree").clientWidth - 40;
  let next = 0;
  const place = (node) => {
    node.children = [...nodes.values()].filter(
      (each) => each.parent === node.switch && each.level > node.level,
    );
    node.children.sort((a, b) => byName(a.switch, b.switch)).forEach(place);
    node.y = node.children.length ? (node.children[0].y + node.children.at(-1).y) / 2 : 1 + NODE.row * next++;
  };
  const branch = (from, to) => {
    const x = from.x + NODE.width,
      middle = (x + to.x) / 2,
      half = NODE.height / 2;
    return svg("path", {
      class: "branch",
      d: `M${x} ${from.y + half}C${middle} ${from.y + half} ${middle} ${to.y + half} ${to.x} ${to.y + half}`,
    });
  };
  const draw = (node) => {
    const x = node.x + NODE.width + 10,
      y = node.y + 16;
    const ranks = node.children.length ? "" : fit(node.ranks, (width - x) / 2, "12px");
    const last = group.last && group.last_switch === node.switch && !node.children.length;
    return [
      node.children.map((child) => [branch(node, child), draw(child)]),
      svg(
        "g",
        { class: "switch", tip: () => [node.switch, node.ranks] },
        svg("rect", { x: node.x, y: node.y, width: NODE.width, height: NODE.height, rx: 6 }),
        svg(
          "text",
          { x: node.x + NODE.width / 2, y, class: "middle" },
          fit(node.switch, NODE.width - 10, "12px"),
        ),
      ),
      ranks && svg("text", { x, y, class: "faint" }, ranks),
      last &&
        svg(
          "text",
          { x: x + textWidth(ranks, "12px") + 12, y, class: "warn" },
          `${group.last} is last by ${duration(group.last_by_us)}`,
        ),
    ];
  };
  const root = nodes.get(rows[0].switch);

  place(root);
  return html(
    "figure",
    { class: [picked && "picked"] },
    html("figcaption", { class: "quiet" }, `The tree of ${titleOf(group)}`),
    svg(
      "svg",
      {
        width: Math.max(width, 3 * NODE.column),
        height: NODE.row * next,
        role: "img",
        "aria-label": "The group's tree",
      },
      draw(root),
    ),
  );
}

// `pick` is called with the key of a group that is clicked.
export function drawGroups(groups, trees, picked, pick) {
  const live = groups.filter(isLive);
  const rows = [
    ...live.slice(0, ROWS),
    ...groups
      .filter((group) => !isLive(group))
      .slice(-ENDED_ROWS)
      .reverse(),
  ];
  const active = live.filter((group) => group.state === "active");
  const isPicked = (group) => group.state === "active" && keyOf(group) === picked;
  const drawn = active.sort((a, b) => isPicked(b) - isPicked(a) || b.size - a.size).slice(0, TREES);
  const title = (group) => {
    if (group.state !== "active") return titleOf(group);
    const button = html(
      "button",
      { type: "button", "data-key": keyOf(group), "aria-pressed": isPicked(group) },
      titleOf(group),
    );
    button.addEventListener("click", () => pick(keyOf(group)));
    return button;
  };
  const waiting = (group) => group.waiting_for.length > 0 && `waits for ${group.waiting_for.join(", ")}`;
  const note = (group) =>
    group.reason ??
    (group.stuck || group.state !== "active" ? waiting(group) : group.last && `${group.last} is last`);
  const columns = [
    ["Group", title],
    ["State", (group) => tag(TONES[group.state], group.state)],
    ["Ranks", (group) => group.size, "number"],
    ["Operations", (group) => group.operations.toLocaleString("en"), "number"],
    ["Mean", (group) => group.mean_us !== null && duration(group.mean_us), "number"],
    ["Saved", (group) => size(group.saved_bytes), "number"],
    ["", note],
  ];
  const tip = (group) => [
    titleOf(group),
    group.root && `root ${group.root}, epoch ${group.epoch}`,
    group.last && lagText(group),
    waiting(group),
    group.reason,
  ];

  show(
    "groups",
    rows.length
      ? table(columns, rows, (group) => ({ class: [isPicked(group) && "picked"], tip: () => tip(group) }))
      : empty("No group has crossed this switch yet. A job appears here when its first rank joins."),
    live.length > ROWS &&
      html("p", { class: "quiet" }, `tribctl group show lists the other ${live.length - ROWS}.`),
  );
  show(
    "tree",
    drawn.map((group) => {
      const tree = treeOf(trees, keyOf(group));
      return tree.length > 0 && drawTree(tree, group, isPicked(group));
    }),
  );
}
