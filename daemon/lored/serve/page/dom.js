// Helpers that build the page's elements. Strings become text nodes, never HTML, which the security policy forbids.

function fill(element, [first, ...rest]) {
  const hasAttributes = first?.constructor === Object
  for (const [name, value] of Object.entries(hasAttributes ? first : {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value)
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value)
  }
  return put(element, ...(hasAttributes ? rest : [first, ...rest]))
}

const builder =
  (create) =>
  (selector, ...parts) => {
    const [tag, ...classes] = selector.split(".")
    const element = create(tag)
    element.classList.add(...classes)
    return fill(element, parts)
  }

// h("a.quiet", { href }, "text", ...children)
export const h = builder((tag) => document.createElement(tag))
export const svg = builder((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag))

export function put(element, ...children) {
  element.replaceChildren(
    ...children.flat(Infinity).filter((child) => child != null && child !== false && child !== ""),
  )
  return element
}

export function address(path, fields = {}) {
  const query = new URLSearchParams(Object.entries(fields).filter(([, value]) => value))
  return `${path}${query.size ? "?" : ""}${query}`
}

export const button = (label, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, label)
export const chip = (text, tone = "plain") => h(`span.chip.${tone}`, text)
export const field = (label, control) => h("label.field", h("span", label), control)
export const command = (text) => h("code.command", text)
export const empty = (title, ...advice) =>
  h(
    "div.empty",
    h("h2", title),
    advice.map((line) => h("p", line)),
  )
// Lore's own messages put commands between backticks.
export const prose = (text) => text.split("`").map((part, index) => (index % 2 ? h("code", part) : part))
export const failure = (error) => h("p.notice.bad", { role: "alert" }, prose(error.message))
export const card = (title, ...content) => h("section.card", h("h2", title), content)

export const facts = (rows) =>
  h(
    "dl",
    Object.entries(rows).map(([name, value]) => (value || value === 0 ? [h("dt", name), h("dd", value)] : null)),
  )

// Each choice is a value, or a value and its label.
export const select = (name, choices, chosen) =>
  h(
    "select",
    { name },
    choices
      .map((choice) => [choice].flat())
      .map(([value, label = value]) => h("option", { value, selected: value === chosen }, label)),
  )

export const listed = (text) =>
  text
    .split(",")
    .map((part) => part.trim())
    .filter(Boolean)

// A memory from a repository's own files can be found only with its scope, so its link includes that.
export const memoryAddress = (id, scope) =>
  address("/memory", { address: id, in: /@(repo|rule_files)$/.test(id) && scope })

export const baseName = (path) => path?.split(/[\\/]/).at(-1) || "no folder"
export const number = (count) => count.toLocaleString("en")
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`

export function when(moment) {
  const date = new Date(moment)
  const minutes = (date - Date.now()) / 60_000
  const [unit, length] =
    [
      ["day", 1440],
      ["hour", 60],
      ["minute", 1],
    ].find(([, unitMinutes]) => Math.abs(minutes) >= unitMinutes) ?? []
  const relative = unit ? new Intl.RelativeTimeFormat("en").format(Math.round(minutes / length), unit) : "just now"
  const text = Math.abs(minutes) > 30 * 1440 ? date.toLocaleDateString(undefined, { dateStyle: "medium" }) : relative
  return h("time", { datetime: moment, title: date.toLocaleString() }, text)
}

export const isTyping = (event) =>
  event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea, select")
