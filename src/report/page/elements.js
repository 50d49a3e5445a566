/**
 * Strings become text nodes, so a name from a profile is never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {...(Node | string | null)} children
 */
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter((child) => child !== null));
  return made;
}

/** @param {string} text */
const note = (text) => element("p", { class: "note" }, text);

/**
 * @param {Record<string, string>} attributes
 * @param {() => void} onClick
 * @param {...(Node | string)} children
 */
function button(attributes, onClick, ...children) {
  const made = element("button", { type: "button", ...attributes }, ...children);
  made.addEventListener("click", onClick);
  return made;
}

/**
 * A menu for one setting of the page.
 * @param {"metric" | "scale" | "arrangement" | "linkMeasure" | "transport" | "hotspotKind"} setting
 * @param {string} label
 * @param {Record<string, string>} options
 */
function menu(setting, label, options) {
  const select = element("select", { id: setting },
    ...Object.entries(options).map(([value, text]) => element("option", { value }, text)));
  select.value = state[setting];
  select.addEventListener("change", () => update({ [setting]: select.value }));
  return element("label", {}, `${label} `, select);
}

/**
 * @param {string} className
 * @param {string} text
 * @param {string} [colour]
 */
function legendKey(className, text, colour) {
  const swatch = element("i", { class: `swatch ${className}`, style: colour ? `background: ${colour}` : "" });
  return element("span", {}, swatch, text);
}
