// Scrolls to what a click has changed, if that is out of view.

const HEADER = 70; // pixels that the navigation covers

export default function ({ data: { target, click } }) {
  if (!click || window.caloRevealed === click) return;
  window.caloRevealed = click;
  const element = document.querySelector(`.st-key-${target}`);
  if (!element) return;
  const { top, height } = element.getBoundingClientRect();
  if (top >= HEADER && top + Math.min(height, 240) <= window.innerHeight) return;
  element.style.scrollMarginTop = `${HEADER}px`;
  element.scrollIntoView({ behavior: "smooth" });
}
