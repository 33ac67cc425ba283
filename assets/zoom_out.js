// A stretch that the server drew anew is Plotly's whole range, so going back is the server's to do.

export default function () {
  // Plotly covers the page during a press, so no "dblclick" reaches the figure.
  function press({ detail, target }) {
    if (detail === 2 && target.closest(".js-plotly-plot")) {
      document.querySelector(".st-key-zoom-out button")?.click();
    }
  }
  document.addEventListener("mousedown", press, true);
  return () => document.removeEventListener("mousedown", press, true);
}
