// Conveniences, without which the page is still complete.
"use strict";
(() => {
  // Tables are open in the markup, so that they show with scripts off. Fold them, except on paper.
  const folds = [...document.querySelectorAll("details")];
  let folded = folds;
  const fold = (open) => folded.forEach((details) => (details.open = open));
  fold(false);
  addEventListener("beforeprint", () => {
    folded = folds.filter((details) => !details.open);
    fold(true);
  });
  addEventListener("afterprint", () => fold(false));

  // Each table's numbers are in the page once, and every other link to them clicks that one.
  for (const link of document.querySelectorAll("a.numbers")) {
    const saver = document.querySelector(`${link.hash} a[download]`);
    if (saver) link.addEventListener("click", (event) => (event.preventDefault(), saver.click()));
  }

  // On a narrow screen a figure is too small to read, so show its panels one below another.
  function element(className, children, style = {}) {
    const made = Object.assign(document.createElement("div"), { className });
    Object.assign(made.style, style);
    made.append(...children);
    return made;
  }

  function cut(figure) {
    const parts = figure.querySelector("[data-boxes]");
    const { whole, keys, panels } = JSON.parse(parts.dataset.boxes);
    const part = ([x, y, width, height], size) => {
      const image = Object.assign(new Image(), { src: figure.querySelector(".whole").src, alt: "" });
      const percent = (length, of) => `${(100 * length) / of}%`;
      Object.assign(image.style, { width: percent(whole[2], width), left: percent(-x, width), top: percent(-y, height) });
      return element("part", [image], { aspectRatio: `${width} / ${height}`, ...size });
    };
    parts.append(
      element("keys", keys.map((box) => part(box, { width: `${box[2]}pt` }))),
      ...panels.map((boxes) => element("panel", boxes.map((box) => part(box, { flex: `${box[2]} 1 0` })))),
    );
    figure.classList.add("cut");
  }

  const narrow = matchMedia("screen and (max-width: 720px)");
  const cutIfNarrow = () => narrow.matches && document.querySelectorAll("figure:not(.cut)").forEach(cut);
  narrow.addEventListener("change", cutIfNarrow);
  cutIfNarrow();
})();
