// Every element is made here, and every string becomes a text node, so no name can turn into markup.

export const $ = (selector) => document.querySelector(selector);

export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value === false || value === undefined) element.removeAttribute(name);
    else if (element.getAttribute(name) !== String(value)) element.setAttribute(name, value);
  }
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const h = (tag, attributes = {}, ...children) => fill(set(document.createElement(tag), attributes), children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(set(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), children);

// say leaves text that is right alone, so that it stays selected and is not read out again.
export function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export const classes = (...names) => names.filter(Boolean).join(" ");

// keep makes a parent's children match items that have an id. Those that stay keep their focus.
// make returns {element, update}.
export function keep(parent, items, make) {
  const old = parent.kept ?? new Map();
  parent.kept = new Map(items.map((item) => [item.id, old.get(item.id) ?? make(item)]));
  for (const [id, { element }] of old) if (!parent.kept.has(id)) element.remove();
  let next = parent.firstChild;
  for (const item of items) {
    const { element, update } = parent.kept.get(item.id);
    if (element === next) next = next.nextSibling;
    else parent.insertBefore(element, next);
    update(item);
  }
}

// form runs an action when it is submitted, and shows the error that it throws.
export function form(attributes, action, ...children) {
  const error = h("p", { class: "error", role: "alert" });
  const onsubmit = async (event) => {
    event.preventDefault();
    say(error, "");
    try {
      await action(Object.fromEntries(new FormData(event.target)));
    } catch (failure) {
      say(error, failure.message);
    }
  };
  return h("form", { class: "stack", autocomplete: "off", spellcheck: "false", ...attributes, onsubmit }, children, error);
}

export const field = (label, control) => h("label", {}, label, control);

// choice takes values, or pairs of a value and its label.
export function choice(name, options, chosen) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  return h("select", { name }, pairs.map(([value, label]) => h("option", { value, selected: value === chosen }, label)));
}
