// Building elements. A string only ever becomes a text node, so nothing that a user wrote can become markup.

/** `content` is the children, after an object of attributes if there are any. */
export function h(tag, ...content) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  if (classes.length) element.classList.add(...classes);
  return dress(element, content);
}

export const svg = (name, ...content) =>
  dress(document.createElementNS("http://www.w3.org/2000/svg", name), content);

function dress(element, children) {
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("aria-") && value != null) element.setAttribute(name, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(gathered(children));
  return element;
}

/** Children may nest in arrays, and whatever is falsy is left out. */
function gathered(children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child) fragment.append(child);
  return fragment;
}

/** Replaces the children. Focus moves to the new element with the same `data-key`, if there is one. */
export function fill(parent, ...children) {
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(gathered(children));
  if (key) parent.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}
