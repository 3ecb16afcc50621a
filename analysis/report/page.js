// Conveniences, without which the page is still complete.
"use strict";
(() => {
  // Each table's numbers are in the page once, and every other link to them clicks that one.
  for (const link of document.querySelectorAll("a.numbers")) {
    const saver = document.querySelector(`${link.hash} a[download]`);
    if (saver) link.addEventListener("click", (event) => (event.preventDefault(), saver.click()));
  }

  // A page is printed as it stands, so this is also the way to print all of it.
  const unfold = document.getElementById("unfold");
  unfold.hidden = false;
  unfold.addEventListener("click", () => document.querySelectorAll("details").forEach((fold) => (fold.open = true)));
})();
