// The page's three views. The address says what is shown, as in #plant/SITE/PLANT/VISIT/LEAF.
"use strict";

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const UNITS = {
  leaf_area_m2: ["Leaf area, cm²", 1e4],
  height_m: ["Height, cm", 100],
  leaf_count: ["Leaves", 1],
  length_m: ["Length, mm", 1000],
  width_m: ["Width, mm", 1000],
  area_m2: ["Area, cm²", 1e4],
};
const GROUPS = Object.keys(data.curves).sort();
const MOST_IN_LEGEND = 24;
const REVIEW_PAGE = 200;
const PLAY_STEP_MS = 900;

const colour = (id, alpha = 1) =>
  `rgba(${data.colours[id > 0 ? ((id - 1) % (data.colours.length - 1)) + 1 : 0]},${alpha})`;
const groupColour = (group, alpha) => colour(GROUPS.indexOf(group) + 1, alpha);
// Plotly reads tags in its labels.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const groupLabel = (group) => plain(group || (GROUPS.length > 1 ? "Other plants" : "All plants"));
const scaled = (value, factor) => (value == null ? null : value * factor);
const fixed = (value, factor, digits = 1) => (value == null ? "" : (value * factor).toFixed(digits));
const visitLabel = (site, number) => `${number} ${site.visits[number - 1].slice(0, 16).replace("T", " · ").replace(/.+/, "($&)")}`;
const shellWord = (text) => (/^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

function draw(id, traces, layout) {
  const common = { margin: { l: 55, r: 10, t: 10, b: 40 }, font: { family: "system-ui, sans-serif" }, hovermode: "closest" };
  const config = { displaylogo: false, responsive: true, modeBarButtons: [["toImage", id === "view" ? "resetCameraLastSave3d" : "autoScale2d"]] };
  return Plotly.react(id, traces, { ...common, ...layout }, config);
}

function fill(select, options, chosen) {
  select.replaceChildren(...options.map(([value, label]) => new Option(label, value)));
  select.value = chosen;
}

function addRow(table, cells) {
  const row = $(table).tBodies[0].insertRow();
  const headings = $(table).tHead.rows[0].cells;
  cells.forEach((content, column) => {
    const cell = row.insertCell();
    cell.className = headings[column].className;
    cell.append(...[content].flat());
  });
  return row;
}

// Overview

async function drawMap() {
  const index = Number($("map-site").value);
  const site = data.sites[index];
  const border = (axis) => site.outlines.flatMap((ring) => [...ring.map((corner) => corner[axis]), null]);
  const traces = [{ x: border(0), y: border(1), mode: "lines", line: { color: "#aab4ad", width: 1 }, hoverinfo: "skip", showlegend: false }];
  const size = site.plants.length > 300 ? 5 : 13;
  const many = GROUPS.length > MOST_IN_LEGEND;
  const sets = many ? [site.plants] : GROUPS.map((group) => site.plants.filter((plant) => plant[3] === group));
  for (const plants of sets.filter((set) => set.length)) {
    traces.push({
      x: plants.map((plant) => plant[1]),
      y: plants.map((plant) => plant[2]),
      customdata: plants.map((plant) => plant[0]),
      text: plants.map(([id, , , group, plot]) => plain([`Plant ${id}`, plot && `plot ${plot}`, group].filter(Boolean).join(", "))),
      name: groupLabel(plants[0][3]),
      mode: "markers",
      hoverinfo: "text",
      marker: { size, color: plants.map((plant) => groupColour(plant[3])) },
    });
  }
  const axis = (name) => ({ title: { text: `${name}, m` }, zeroline: false, showgrid: false, exponentformat: "none" });
  const [width, depth] = [1, 2].map((i) => Math.max(...site.plants.map((plant) => plant[i])) - Math.min(...site.plants.map((plant) => plant[i])));
  const height = Math.min(Math.max((depth / width) * $("map").clientWidth || 0, 260), 700);
  $("map").style.height = `${height}px`;
  const chart = await draw("map", traces, { xaxis: axis("x"), yaxis: { ...axis("y"), scaleanchor: "x" }, showlegend: !many, height });
  chart.removeAllListeners("plotly_click");
  chart.on("plotly_click", (event) => (location.hash = `plant/${index}/${event.points[0].customdata}`));
}

function drawCurves() {
  const [title, factor] = UNITS[$("curve-trait").value];
  const many = GROUPS.length > MOST_IN_LEGEND;
  const lines = GROUPS.map((group) => {
    const { days, [$("curve-trait").value]: values } = data.curves[group];
    const known = days.map((day, i) => [day, ...values[i]]).filter((entry) => entry[1] != null);
    const side = (sign) => known.map(([, mean, margin]) => Math.max(mean + sign * margin, 0) * factor);
    return { group, x: known.map((entry) => entry[0]), y: side(0), low: side(-1), high: side(1) };
  });
  const shared = (group) => ({ legendgroup: group || " ", name: groupLabel(group) });
  const bands = lines.map(({ group, x, low, high }) => ({
    ...shared(group), x: [...x, ...[...x].reverse()], y: [...high, ...low.reverse()], mode: "none",
    fill: "toself", fillcolor: groupColour(group, 0.17), hoverinfo: "skip", showlegend: false,
  }));
  const means = lines.map(({ group, x, y }) => ({ ...shared(group), x, y, mode: "lines+markers", line: { color: groupColour(group) } }));
  // Hundreds of genotypes are drawn as one trace of thin lines, which keeps the page quick.
  const thin = {
    x: lines.flatMap((line) => [...line.x, null]), y: lines.flatMap((line) => [...line.y, null]),
    text: lines.flatMap((line) => [...line.x, null].map(() => groupLabel(line.group))),
    mode: "lines", line: { width: 1, color: colour(2, 0.35) },
  };
  const dated = typeof lines[0]?.x[0] === "string";
  return draw("curves", many ? [thin] : [...bands, ...means], {
    xaxis: dated ? { type: "date" } : { title: { text: "Visit" }, dtick: 1 },
    yaxis: { title: { text: title }, rangemode: "tozero" },
    showlegend: !many,
  });
}

const showOverview = () => Promise.all([drawMap(), drawCurves()]);

// One plant

const loaded = new Map();
const arrived = new Map();
const plantLoaded = (site, id, plant) => arrived.get(`${site}-${id}`)(plant); // each plant's script calls this
let shown = null;
let playing = null;

function loadPlant(key) {
  if (!loaded.has(key)) {
    loaded.set(key, new Promise((resolve) => {
      arrived.set(key, resolve);
      const script = Object.assign(document.createElement("script"), { src: `plants/${key}.js`, onerror: () => resolve(null) });
      document.head.append(script);
    }));
  }
  return loaded.get(key);
}

function unpack({ points, low, high, runs }) {
  const packed = new Uint32Array(Uint8Array.from(atob(points), (letter) => letter.charCodeAt(0)).buffer);
  let start = 0;
  return runs.map(([id, count]) => {
    const run = packed.subarray(start, (start += count));
    const [x, y, z] = [0, 1, 2].map((axis) =>
      Array.from(run, (bits) => 100 * (low[axis] + (((bits >> (10 * axis)) & 1023) / 1023) * (high[axis] - low[axis]))));
    return { id, x, y, z };
  });
}

function drawView({ plant, visit, key, leaf }) {
  const organs = unpack(visit);
  const size = organs.reduce((sum, organ) => sum + organ.x.length, 0) > 2500 ? 1.8 : 3;
  const traces = organs.map(({ id, x, y, z }) => ({
    type: "scatter3d", mode: "markers", x, y, z, name: id ? `Leaf ${id}` : "Stem", hoverinfo: "name",
    marker: { color: colour(id), size: id && id === leaf ? 2 * size : size },
  }));
  const middle = (values) => values.reduce((sum, value) => sum + value) / values.length;
  const annotations = organs.filter((organ) => organ.id).map(({ id, x, y, z }) => ({
    x: middle(x), y: middle(y), z: middle(z), text: String(id), showarrow: false, bgcolor: "rgba(255,255,255,0.75)", yshift: 12,
  }));
  // The box holds the plant on all its visits, so that it is seen to grow.
  const ranges = [0, 1, 2].map((axis) => [
    100 * Math.min(...plant.visits.map((one) => one.low[axis])), 100 * Math.max(...plant.visits.map((one) => one.high[axis])),
  ]);
  const longest = Math.max(...ranges.map(([least, most]) => most - least));
  const scene = { aspectmode: "manual", aspectratio: {}, annotations, uirevision: key };
  scene.camera = (shown.drawn === key && $("view").layout?.scene.camera) || { eye: { x: 1.45, y: -1.45, z: 0.7 } };
  ["x", "y", "z"].forEach((name, axis) => {
    const [least, most] = ranges[axis];
    const pad = Math.max(0.3 * longest - (most - least), 0) / 2 + 0.02 * longest;
    scene[`${name}axis`] = { range: [least - pad, most + pad], title: { text: `${name}, cm` }, showspikes: false };
    scene.aspectratio[name] = (1.15 * (most - least + 2 * pad)) / longest;
  });
  shown.drawn = key;
  return draw("view", traces, { scene, showlegend: false, margin: { l: 0, r: 0, t: 0, b: 0 }, uirevision: key });
}

function drawLeafCurves({ plant, visit, site, leaf }) {
  const trait = $("leaf-trait").value;
  const [title, factor] = UNITS[trait];
  const dated = site.visits.every(Boolean);
  const when = (one) => (dated ? site.visits[one.number - 1].slice(0, 19) : one.number);
  const traces = plant.growth.map(({ leaf_id: id }) => {
    const seen = plant.visits.filter((one) => one.leaves[id]);
    return {
      x: seen.map(when), y: seen.map((one) => scaled(one.leaves[id][trait][0], factor)), name: `Leaf ${id}`,
      error_y: { array: seen.map((one) => scaled(one.leaves[id][trait][1], 2 * factor)), thickness: 1, width: 2, color: colour(id, 0.6) },
      mode: "lines+markers", line: { color: colour(id), width: id === leaf ? 5 : 2 },
    };
  });
  const now = { type: "line", x0: when(visit), x1: when(visit), yref: "paper", y0: 0, y1: 1, line: { color: "#8a968f", width: 1, dash: "dot" } };
  return draw("leaf-curves", traces, {
    xaxis: dated ? { type: "date" } : { title: { text: "Visit" }, dtick: 1 },
    yaxis: { title: { text: title }, rangemode: "tozero" },
    shapes: [now],
  });
}

function listLeaves({ plant, visit, site, id, leaf }) {
  $("leaves").tBodies[0].replaceChildren();
  const size = ([value, sd], ...form) => fixed(value, ...form) + (sd == null ? "" : ` ± ${fixed(sd, ...form)}`);
  const present = plant.growth.filter((growth) => visit.leaves[growth.leaf_id]);
  for (const growth of present) {
    const now = visit.leaves[growth.leaf_id];
    const swatch = Object.assign(document.createElement("span"), { className: "swatch" });
    swatch.style.background = colour(growth.leaf_id);
    const flags = new Set(`${now.flags} ${growth.flags}`.split(" ").filter(Boolean));
    addRow("leaves", [
      [swatch, `${id}:${growth.leaf_id}`], now.rank, size(now.length_m, 1000), size(now.width_m, 1000), size(now.area_m2, 1e4, 2),
      now.confidence.toFixed(2), growth.appearance_time.slice(0, 10), fixed(growth.elongation_rate_m_per_day, 1000),
      fixed(growth.final_length_m, 1000), [...flags].join(", ").replaceAll("_", " "),
    ]).classList.toggle("chosen", growth.leaf_id === leaf);
  }
  const [one = 1, other = 2] = new Set([leaf, ...present.map((growth) => growth.leaf_id)].filter(Boolean));
  const where = data.sites.length > 1 ? ` --site=${shellWord(site.name)}` : "";
  $("mend").textContent =
    `plant-perception correct swap ${shellWord(data.folder)} ${id}:${one} ${id}:${other} --from-visit ${visit.number}${where}`;
}

async function showPlant(index = 0, id, number, leaf) {
  const site = data.sites[index] ?? data.sites[(index = 0)];
  const entry = site.plants.find((one) => one[0] === id) ?? site.plants[0];
  fill($("plant-site"), data.sites.map((one, i) => [i, one.name]), index);
  fill($("plant-id"), site.plants.map((one) => [one[0], one[0]]), entry?.[0]);
  const address = location.hash;
  const key = `${index}-${entry?.[0]}`;
  const plant = entry && (await loadPlant(key));
  if (address !== location.hash) return;
  if (!plant) {
    $("plant-caption").textContent = entry ? "This plant's file is missing. Copy the whole report folder." : "No plant was found at this site.";
    $("leaves").tBodies[0].replaceChildren();
    ["view", "leaf-curves"].forEach((chart) => Plotly.purge(chart));
    shown = null;
    return;
  }
  const visit = plant.visits.find((one) => one.number === number) ?? plant.visits.at(-1);
  shown = { drawn: shown?.drawn, index, site, id: entry[0], key, plant, visit, leaf };
  Object.assign($("visit"), { max: plant.visits.length - 1, value: plant.visits.indexOf(visit) });
  const phyllochron = plant.growth[0]?.phyllochron_days;
  $("plant-caption").textContent = [
    `Visit ${visitLabel(site, visit.number)}`.trim(), entry[4] && `plot ${entry[4]}`, entry[3], phyllochron && `a new leaf every ${phyllochron.toFixed(1)} days`,
  ].filter(Boolean).join(", ");
  listLeaves(shown);
  await Promise.all([drawLeafCurves(shown), drawView(shown)]);
}

function stepTo(place) {
  if (!shown) return;
  const { index, id, plant, leaf } = shown;
  location.replace(`#plant/${index}/${id}/${plant.visits[place % plant.visits.length].number}/${leaf ?? 0}`);
}

function play(on) {
  clearInterval(playing);
  playing = on ? setInterval(() => stepTo(Number($("visit").value) + 1), PLAY_STEP_MS) : null;
  $("play").textContent = on ? "Pause" : "Play";
}

// The list to review

function listMore() {
  const { rows, total } = data.review;
  const body = $("doubts").tBodies[0];
  for (const [index, id, leaf, number, why] of rows.slice(body.rows.length, body.rows.length + REVIEW_PAGE)) {
    const link = Object.assign(document.createElement("a"), { href: `#plant/${index}/${id}/${number}/${leaf}` });
    link.textContent = leaf ? `leaf ${id}:${leaf}` : `plant ${id}`;
    addRow("doubts", [data.sites[index].name, link, visitLabel(data.sites[index], number), why]);
  }
  $("more").hidden = body.rows.length >= rows.length;
  $("review-caption").textContent = total ? `Worst first; ${body.rows.length} of ${total} shown.` : "There are none.";
}

const showReview = () => $("doubts").tBodies[0].rows.length || listMore();

async function route() {
  const views = { overview: showOverview, plant: showPlant, review: showReview };
  const [asked, ...numbers] = location.hash.slice(1).split("/");
  const name = Object.hasOwn(views, asked) ? asked : "overview";
  delete document.body.dataset.ready;
  if (name !== "plant") play(false);
  for (const view of Object.keys(views)) $(`${view}-page`).hidden = view !== name;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = String(link.hash === `#${name}`);
  await views[name](...numbers.map(Number));
  document.body.dataset.ready = name;
}

fill($("map-site"), data.sites.map((site, index) => [index, site.name]), 0);
$("map-site").onchange = drawMap;
$("curve-trait").onchange = drawCurves;
$("leaf-trait").onchange = () => shown && drawLeafCurves(shown);
$("plant-site").onchange = () => (location.hash = `plant/${$("plant-site").value}`);
$("plant-id").onchange = () => (location.hash = `plant/${$("plant-site").value}/${$("plant-id").value}`);
$("visit").oninput = () => stepTo(Number($("visit").value));
$("play").onclick = () => play(!playing);
$("more").onclick = listMore;
addEventListener("hashchange", route);
route();
