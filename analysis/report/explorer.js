// The interactive view: one prior's curves, and their ranking at one checkpoint.
// Users' text goes into the page only through textContent, and into plotly only through `asText`.
"use strict";
(() => {
  const byId = (id) => document.getElementById(id);

  const data = JSON.parse(byId("explorer-data").textContent);
  if (!data) return;
  const [priorChoice, measureChoice, horizonChoice, plot] = ["prior", "measure", "horizon", "plot"].map(
    (name) => byId(`explorer-${name}`),
  );
  const hidden = new Set();
  const prior = () => data.priors[priorChoice.value];
  const positive = (value) => (value > 0 ? value : null);

  // A point is its mean regret, whether that is exact, its average reward as text, and the ranking's entries.
  const [MEAN, EXACT, REWARD, PLACE, REGRET, , , RATIO, EXCESS, GAP] = Array(10).keys();
  // Each turns a regret at the checkpoint `at` into what is drawn, and says which text tells its value.
  const MEASURES = {
    gap: { title: "gap: c − average reward", text: GAP, of: (regret, at) => regret / data.n[at] },
    regret: { title: "mean regret", text: REGRET, of: (regret) => regret },
    ratio: { title: "regret ÷ least possible", text: RATIO, needsLeast: true, of: (regret, at) => regret / prior().least[at] },
    excess: { title: "regret − least possible", text: EXCESS, needsLeast: true, of: (regret, at) => regret - prior().least[at] },
    reward: { title: "average reward", text: REWARD, linear: true, of: (regret, at) => prior().c - regret / data.n[at] },
  };
  const asText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

  function trace(regrets, line) {
    const measure = MEASURES[measureChoice.value];
    const isKnown = (regret, at) => regret != null && (!measure.needsLeast || prior().least[at] > 0);
    const values = regrets.map((regret, at) => (isKnown(regret, at) ? measure.of(regret, at) : null));
    const y = measure.linear ? values : values.map(positive);
    return { x: data.n, y, mode: "lines", line, connectgaps: !measure.needsLeast, hoverinfo: "skip" };
  }

  function policyTrace({ policy, points }) {
    const { name, colour, dashed } = data.policies[policy];
    const told = (point, at) => `${point[MEASURES[measureChoice.value].text]} at n = ${data.pulls[at]}`;
    const hasDot = (point) => point && (!point[EXACT] || points.length === 1);
    return {
      ...trace(points.map((point) => point?.[MEAN]), { color: colour, dash: dashed ? "dash" : "solid", width: 2 }),
      mode: "lines+markers",
      marker: { size: points.map((point) => (hasDot(point) ? 5 : 0)), line: { width: 0 } },
      hoverinfo: "text",
      hovertext: points.map((point, at) => point && `${asText(name)}<br>${asText(told(point, at))}`),
    };
  }

  function sayWhichCoincide() {
    const shown = prior().coinciding.map((group) => group.filter((policy) => !hidden.has(policy)));
    const items = shown.filter((group) => group.length > 1).map((group) => {
      const names = group.map((policy) => data.policies[policy].name).join("; ");
      return Object.assign(document.createElement("li"), { textContent: `These curves coincide: ${names}.` });
    });
    byId("explorer-coinciding").replaceChildren(...items);
  }

  // Whole decades, or else 1, 2 and 5 in each; on a still shorter axis, plotly's own choice.
  function logTicks(values) {
    const logs = values.filter(positive).map(Math.log10);
    const decades = Math.max(...logs) - Math.min(...logs);
    return decades > 2.5 ? Math.ceil(decades / Math.min(8, plot.clientWidth / 65)) : decades > 0.7 ? "D2" : undefined;
  }

  function draw() {
    const measure = MEASURES[measureChoice.value];
    const n = data.n[horizonChoice.value];
    const least = trace(prior().least, { color: "#bbbbbb", width: 5 });
    const traces = [least, ...prior().curves.filter(({ policy }) => !hidden.has(policy)).map(policyTrace)];
    byId("explorer-title").textContent = `On ${prior().name}`;
    sayWhichCoincide();
    const axis = (text, values, linear) => ({
      title: { text, standoff: 8 },
      type: linear ? "linear" : "log",
      dtick: linear ? undefined : logTicks(values),
      exponentformat: "power",
      minorloglabels: "complete",
      fixedrange: true,
    });
    const layout = {
      xaxis: axis("pulls, n", data.n),
      yaxis: axis(measure.title, traces.flatMap(({ y }) => y), measure.linear),
      shapes: [{ type: "line", x0: n, x1: n, yref: "paper", y0: 0, y1: 1, line: { color: "#59636e", width: 1 } }],
      margin: { l: 76, r: 20, t: 10, b: 50 },
      showlegend: false,
      hovermode: "closest",
      dragmode: false,
    };
    return Plotly.react(plot, traces, layout, { responsive: true, displayModeBar: false });
  }

  function nameCell(policy) {
    const { name, colour, dashed } = data.policies[policy];
    const [label, box, swatch] = ["label", "input", "span"].map((tag) => document.createElement(tag));
    Object.assign(box, { type: "checkbox", autocomplete: "off", checked: !hidden.has(policy) });
    box.addEventListener("change", () => (box.checked ? hidden.delete(policy) : hidden.add(policy), draw()));
    swatch.className = "swatch";
    swatch.style.borderTop = `3px ${dashed ? "dashed" : "solid"} ${colour}`;
    label.append(box, swatch, name);
    return label;
  }

  function rank() {
    const at = Number(horizonChoice.value);
    const regret = (curve) => Math.fround(curve.points[at]?.[MEAN] ?? Number.MAX_SAFE_INTEGER);
    const ranked = [...prior().curves].sort((one, other) => regret(one) - regret(other));
    const table = byId("explorer-ranking");
    const headings = table.tHead.rows[0].cells;
    table.tBodies[0].replaceChildren();
    for (const curve of ranked) {
      const row = table.tBodies[0].insertRow();
      const entries = curve.points[at]?.slice(PLACE) ?? ["", "", "no value here", "", "", "", ""];
      [nameCell(curve.policy), ...entries].forEach((content, column) => {
        const cell = row.insertCell();
        cell.className = headings[column].className;
        cell.dataset.heading = headings[column].textContent;
        cell.append(content);
      });
    }
    const leftOut = prior().left_out ? ` (without ${prior().left_out} policies that trail)` : "";
    table.caption.textContent = `Ranking on ${prior().name} at ${data.pulls[at]} pulls${leftOut}`;
    byId("explorer-pulls").textContent = `${data.pulls[at]} pulls`;
    horizonChoice.setAttribute("aria-valuetext", `${data.pulls[at]} pulls`);
  }

  const update = () => (rank(), draw());
  const hasLeast = data.priors.some(({ least }) => least.some(positive));
  data.priors.forEach(({ name }, place) => priorChoice.add(new Option(name, place)));
  for (const [key, { title, needsLeast }] of Object.entries(MEASURES)) {
    if (hasLeast || !needsLeast) measureChoice.add(new Option(title, key));
  }
  horizonChoice.max = data.n.length - 1;
  horizonChoice.value = horizonChoice.max;
  for (const choice of [priorChoice, measureChoice, horizonChoice]) choice.addEventListener("input", update);
  byId("explorer-all").addEventListener("click", () => (hidden.clear(), update()));
  byId("explorer-none").addEventListener("click", () => {
    Object.keys(data.policies).forEach((policy) => hidden.add(Number(policy)));
    update();
  });
  document.querySelectorAll(".needs-scripts").forEach((part) => (part.hidden = false));
  update().then(() =>
    plot.on("plotly_click", ({ points }) => {
      horizonChoice.value = points[0].pointIndex;
      update();
    }),
  );
})();
