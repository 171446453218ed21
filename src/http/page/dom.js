// The only code that makes elements. A string always becomes text, never markup.

export const $ = (id) => document.getElementById(id);

/** `h("td.number.dim", "12")`. Children may be lists. False and null are left out. */
export function h(selector, ...children) {
  const [name, ...classes] = selector.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  element.append(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}

/** Gives the stylesheet a number to draw with, as `--size`. */
export function sized(size, element) {
  element.style.setProperty("--size", size);
  return element;
}

/** A list that wraps only between its items. */
export const phrases = (...texts) =>
  texts.filter(Boolean).flatMap((text) => [h("span.phrase", text), " "]);

/** Sets the children of `parent`. What is unchanged stays, with the reader's selection. */
export function show(parent, ...children) {
  const wanted = [...h("div", ...children).childNodes];
  const present = [...parent.childNodes];
  wanted.forEach((node, index) => {
    const old = present[index];
    if (!old) parent.append(node);
    else if (!old.cloneNode().isEqualNode(node.cloneNode())) old.replaceWith(node);
    else show(old, ...node.childNodes);
  });
  present.slice(wanted.length).forEach((old) => old.remove());
}
