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

  // Each turns a regret at the checkpoint `at` into what is drawn.
  const MEASURES = {
    gap: { title: "gap: c − average reward", of: (regret, at) => regret / data.n[at] },
    regret: { title: "mean regret", of: (regret) => regret },
    ratio: { title: "regret ÷ least possible", needsLeast: true, of: (regret, at) => regret / prior().least[at] },
    excess: { title: "regret − least possible", needsLeast: true, of: (regret, at) => regret - prior().least[at] },
    reward: { title: "average reward", linear: true, of: (regret, at) => prior().c - regret / data.n[at] },
  };

  function measured(measure, regret, at) {
    const known = regret != null && (!measure.needsLeast || prior().least[at] > 0);
    return known ? measure.of(regret, at) : null;
  }

  function number(value, digits = 3) {
    if (value == null || !Number.isFinite(value)) return "";
    const [mantissa, exponent] = value.toExponential(digits - 1).split("e").map(Number);
    if (exponent > -4 && exponent < 5) {
      return value.toLocaleString("en", { maximumSignificantDigits: digits }).replace("-", "−");
    }
    const raised = [...String(exponent)].map((sign) => "⁰¹²³⁴⁵⁶⁷⁸⁹"[sign] ?? "⁻").join("");
    return `${mantissa === 1 ? "" : `${mantissa}×`}10${raised}`.replace("-", "−");
  }

  // So many digits as show how far a ratio is from 1.
  const digitsFor = (ratio) => Math.min(9, Math.max(3, 2 + Math.ceil(-Math.log10(Math.abs(ratio - 1)))));
  const factor = (ratio) => (ratio == null ? "" : number(ratio, Math.abs(ratio - 1) > 1e-7 ? digitsFor(ratio) : 3));
  const asText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

  function trace(name, regrets, line, exact) {
    const measure = MEASURES[measureChoice.value];
    const values = regrets.map((regret, at) => measured(measure, regret, at));
    const isSimulated = (at) => exact?.[at] === 0;
    const told = (value, at) => `${isSimulated(at) ? "≈ " : ""}${number(value, 4)} at n = ${data.pulls[at]}`;
    return {
      x: data.n,
      y: measure.linear ? values : values.map(positive),
      mode: "lines+markers",
      line,
      marker: { size: values.map((_, at) => (isSimulated(at) || values.length === 1 ? 5 : 0)), line: { width: 0 } },
      connectgaps: !measure.needsLeast,
      hoverinfo: "text",
      hovertext: values.map((value, at) => `${asText(name)}<br>${told(value, at)}`),
    };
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
    const traces = prior().curves.filter((curve) => !hidden.has(curve.policy)).map((curve) => {
      const { name, colour, dashed } = data.policies[curve.policy];
      return trace(name, curve.mean ?? [], { color: colour, dash: dashed ? "dash" : "solid", width: 2 }, curve.exact);
    });
    traces.unshift(trace("least possible", prior().least, { color: "#bbbbbb", width: 5 }));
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
    Object.assign(box, { type: "checkbox", checked: !hidden.has(policy) });
    box.addEventListener("change", () => (box.checked ? hidden.delete(policy) : hidden.add(policy), draw()));
    swatch.className = "swatch";
    swatch.style.borderTop = `3px ${dashed ? "dashed" : "solid"} ${colour}`;
    label.append(box, swatch, name);
    return label;
  }

  function interval(curve, at) {
    const [low, high] = [curve.joint_low?.[at], curve.joint_high?.[at]];
    if (curve.exact[at]) return "exact";
    if (low == null) return "none is reliable";
    return [low, high].map((end) => number(end, digitsFor(low / high))).join(" to ");
  }

  function cells(curve, at, best) {
    const regret = curve.mean?.[at];
    if (regret == null) return [nameCell(curve.policy), "", "", "no value here", "", "", "", ""];
    const [first, last] = [curve.rank[at], curve.worst_rank[at]];
    return [
      nameCell(curve.policy),
      first === last ? `${first}` : `${first}–${last}\u00a0(tie)`,
      number(regret),
      interval(curve, at),
      factor(best > 0 ? regret / best : null),
      factor(measured(MEASURES.ratio, regret, at)),
      number(measured(MEASURES.excess, regret, at)),
      number(measured(MEASURES.gap, regret, at)),
    ];
  }

  function rank() {
    const at = Number(horizonChoice.value);
    const regret = (curve) => Math.fround(curve.mean?.[at] ?? Number.MAX_SAFE_INTEGER);
    const ranked = [...prior().curves].sort((one, other) => regret(one) - regret(other));
    const table = byId("explorer-ranking");
    const headings = table.tHead.rows[0].cells;
    table.tBodies[0].replaceChildren();
    for (const curve of ranked) {
      const row = table.tBodies[0].insertRow();
      cells(curve, at, ranked[0].mean?.[at]).forEach((content, column) => {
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
