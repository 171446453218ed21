// The texts on the page whose contrast with their background is under 4.5 to 1, as WCAG defines it.
(() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const paint = (color, opacity = 1) => {
    Object.assign(canvas, { fillStyle: color, globalAlpha: opacity }).fillRect(0, 0, 1, 1);
    const linear = (byte) =>
      byte <= 10 ? byte / 255 / 12.92 : ((byte / 255 + 0.055) / 1.055) ** 2.4;
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map(linear);
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  const contrast = (element) => {
    const styles = [];
    for (let outer = element; outer; outer = outer.parentElement)
      styles.unshift(getComputedStyle(outer));
    const background = styles.map((style) => paint(style.backgroundColor)).at(-1);
    const text = paint(
      styles.at(-1).color,
      styles.reduce((all, style) => all * style.opacity, 1),
    );
    return Math.max(text / background, background / text);
  };
  const hasText = (element) =>
    [...element.childNodes].some((node) => node instanceof Text && node.data.trim());
  return [...document.body.querySelectorAll("*")]
    .filter((element) => hasText(element) && element.checkVisibility() && contrast(element) < 4.5)
    .map((element) => `${element.textContent}: ${contrast(element).toFixed(2)}`);
})();
